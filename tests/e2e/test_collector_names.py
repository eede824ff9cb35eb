"""Where names come from, and what happens when files are stripped, damaged or replaced."""

import lzma
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import run_collector, running, start_collector, wait_until, workload
from harness.stacks import stacks_of

pytestmark = pytest.mark.usefixtures("perf_events")

SHARES, LIVES, PLUGIN = workload("shares"), workload("lives"), workload("libplugin.so")
BURNERS = {"burn_half", "burn_third_ish", "burn_fifth"}


def objcopy(*arguments):
    subprocess.run(["objcopy", *arguments], check=True)


def addresses_in(path):
    lines = subprocess.run(["nm", "--defined-only", path], capture_output=True, text=True, check=True).stdout
    return {name: int(address, 16) for address, _, name in map(str.split, lines.splitlines())}


def profile(server, *arguments):
    run_collector(server, "--hz", 499, *arguments)
    return stacks_of(server)


@pytest.fixture
def stripped(tmp_path):
    objcopy("--strip-all", SHARES, tmp_path / "app")
    return tmp_path / "app"


@pytest.fixture
def impostor(tmp_path):
    """The plugin, with the same build id and size, but another name for its function."""
    path = tmp_path / "impostor.so"
    path.write_bytes(PLUGIN.read_bytes().replace(b"plugin_inner", b"plugin_other"))
    return path


def test_cxx_and_rust_names_are_demangled(server):
    profile(server, "--", workload("stacks"), "mangled", 0.2)
    names = {function.get("symbol"): function["name"] for function in server.api("top", limit=100)["functions"]}

    assert names["_ZNK4shop6Basket5totalEi"].startswith("shop::Basket::total")
    assert names["_ZN4shop6basket8checksum17h0123456789abcdefE"] == "shop::basket::checksum"


def test_unnamed_code_is_grouped_by_function(server, stripped):
    stacks = profile(server, "--", stripped, 0.3).whole
    addresses = addresses_in(SHARES)

    for function in BURNERS:
        assert stacks.through(f"app+{addresses['main']:#x}", f"app+{addresses[function]:#x}").seconds > 0
    assert {int(name[4:], 16) for name in stacks.names if name.startswith("app+")} <= set(addresses.values())


def test_a_stripped_library_has_its_exported_names_only(server, tmp_path):
    objcopy("--strip-all", PLUGIN, tmp_path / "bare.so")
    stacks = profile(server, "--", LIVES, "plugins", 0.2, tmp_path / "bare.so").whole
    assert stacks.through("plugin_run", f"bare.so+{addresses_in(PLUGIN)['plugin_inner']:#x}").seconds > 0.15


def test_mini_debug_info(server, tmp_path, stripped):
    objcopy("--only-keep-debug", SHARES, tmp_path / "mini")
    objcopy("--strip-debug", tmp_path / "mini")
    (tmp_path / "mini.xz").write_bytes(lzma.compress((tmp_path / "mini").read_bytes()))
    objcopy(f"--add-section=.gnu_debugdata={tmp_path / 'mini.xz'}", stripped)

    assert profile(server, "--", stripped, 0.3).names >= BURNERS


@pytest.mark.parametrize(("source", "is_named"), [("shares", True), ("shares_frame_pointers", False)])
def test_a_debug_file_is_found_by_build_id_and_must_match(server, tmp_path, stripped, source, is_named):
    notes = subprocess.run(["readelf", "-n", SHARES], capture_output=True, text=True, check=True).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    folder = tmp_path / "debug" / ".build-id" / build_id[:2]
    folder.mkdir(parents=True)
    objcopy("--only-keep-debug", workload(source), folder / f"{build_id[2:]}.debug")

    names = profile(server, "--debug-dir", tmp_path / "debug", "--", stripped, 0.3).names
    assert names & BURNERS == (BURNERS if is_named else set())


@pytest.mark.parametrize("is_intact", [True, False])
def test_a_debug_link_is_followed_and_checked(server, tmp_path, is_intact):
    """This program's call-frame information is in its debug file too."""
    source, debug = workload("shares_debug_frame"), tmp_path / ".debug" / "app.debug"
    debug.parent.mkdir()
    objcopy("--only-keep-debug", source, debug)
    objcopy("--strip-all", "-R", ".note.gnu.build-id", f"--add-gnu-debuglink={debug}", source, tmp_path / "app")
    if not is_intact:
        debug.write_bytes(debug.read_bytes() + b"x")

    stacks = profile(server, "--", tmp_path / "app", 0.3)
    assert (stacks.whole.through("main", "burn_half").seconds > 0) == is_intact


def test_libraries_at_one_address_keep_their_own_names(server, impostor):
    stacks = profile(server, "--", LIVES, "plugins", 0.2, PLUGIN, impostor).whole
    for function in ("plugin_inner", "plugin_other"):
        assert stacks.through("plugins", "plugin_run", function).seconds == pytest.approx(0.2, rel=0.15)


def test_a_program_deleted_before_attaching_is_named(server, tmp_path):
    program = Path(shutil.copy(SHARES, tmp_path / "app"))
    with running([program, 60]) as target:
        program.unlink()
        shutil.copy(workload("demo"), program)
        assert profile(server, "--duration", 0.5, "--pid", target.pid).whole.names >= BURNERS


@pytest.mark.parametrize("fate", ["replaced", "overwritten", "truncated"])
def test_a_library_that_changes_never_gets_other_names(server, tmp_path, impostor, fate):
    library = Path(shutil.copy(PLUGIN, tmp_path / "live.so"))
    script = 'echo waiting; read cue; exec "$0" linger 0.1 "$1"'

    # The collector is held, so that it hears of the library only after the change.
    with start_collector(server, "--", "sh", "-c", script, LIVES, library, stdin=subprocess.PIPE) as collector:
        assert collector.stdout.readline() == "waiting\n"
        collector.send_signal(signal.SIGSTOP)
        print(file=collector.stdin, flush=True)
        assert collector.stdout.readline() == "ready\n"

        if fate == "replaced":
            impostor.replace(library)
        elif fate == "overwritten":
            shutil.copyfile(impostor, library)
        else:
            os.truncate(library, 100)

        collector.send_signal(signal.SIGCONT)
        wait_until(lambda: server.api("tree")["total"] > 0.1e9, "the samples")
        collector.stdin.close()
        assert collector.wait(30) == 0

    names = stacks_of(server).names
    assert "plugin_other" not in names
    assert "plugin_inner" in names or any(name.startswith("live.so+") for name in names)


@pytest.mark.parametrize("damage", ["section headers", "symbols"])
def test_a_damaged_program_is_still_profiled(server, tmp_path, damage):
    """The kernel loads a program without looking at either."""
    content = bytearray(SHARES.read_bytes())
    (headers_offset,) = struct.unpack_from("<Q", content, 0x28)
    start, end = (headers_offset, len(content)) if damage == "section headers" else (0x3100, headers_offset)
    content[start:end] = b"\xff" * (end - start)
    program = tmp_path / "app"
    program.write_bytes(content)
    program.chmod(0o755)

    stacks = profile(server, "--", program, 0.3)
    assert stacks.whole.through(f"app+{addresses_in(SHARES)['burn_half']:#x}").seconds > 0.1
