#include "server/api/assets.h"

#include "common/memory.h"

/* The assembler reads the files, from the folder that the build adds to its search path. */
#define EMBED(symbol, file)                                                                                   \
    __asm__(".pushsection .rodata\n" #symbol "_begin:\n.incbin \"" file "\"\n" #symbol "_end:\n.popsection"); \
    extern const uint8_t symbol##_begin[] __attribute__((visibility("hidden")));                              \
    extern const uint8_t symbol##_end[] __attribute__((visibility("hidden")))

EMBED(page, "index.html");
EMBED(script, "app.js");
EMBED(style, "app.css");
EMBED(icon, "icon.svg");
EMBED(report_script, "report.js");
EMBED(report_style, "report.css");
EMBED(openapi, "openapi.yaml");

static const struct asset assets[] = {
    {"/index.html", "text/html; charset=utf-8", page_begin, page_end},
    {"/app.js", "text/javascript; charset=utf-8", script_begin, script_end},
    {"/app.css", "text/css; charset=utf-8", style_begin, style_end},
    {"/icon.svg", "image/svg+xml", icon_begin, icon_end},
    {"/report.js", "text/javascript; charset=utf-8", report_script_begin, report_script_end},
    {"/report.css", "text/css; charset=utf-8", report_style_begin, report_style_end},
    {"/api/v1/openapi.yaml", "application/yaml", openapi_begin, openapi_end},
};

const struct asset *asset_find(const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";

    for (size_t i = 0; i < COUNT_OF(assets); i++) {
        if (strcmp(path, assets[i].name) == 0)
            return &assets[i];
    }
    return NULL;
}
