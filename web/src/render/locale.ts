// Under a POSIX locale Chromium says its language is "en-US@posix". uPlot hands that to Intl as it loads, which throws
// and would leave the page blank. So this runs first.
try {
  Intl.getCanonicalLocales(navigator.language);
} catch {
  Object.defineProperty(navigator, "language", { value: "en-US" });
}
