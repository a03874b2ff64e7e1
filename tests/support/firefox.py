"""Debian's Firefox, driven over WebDriver BiDi, with a private PulseAudio for its microphone."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.browser import serving
from support.environment import require
from support.servers import wait_until

# Without `norewinds`, a null sink holds a new stream up for two seconds.
_MODULES = (
    "module-null-sink sink_name=speakers norewinds=1",
    "module-null-sink sink_name=room norewinds=1",
    "module-remap-source master=room.monitor source_name=microphone",
)
# Like Chromium's fake device, the recording starts whenever a page opens the microphone.
_PLAY_ON_OPEN = """if (navigator.mediaDevices) {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = (wanted) => open(wanted).finally(playRecording);
}"""


@contextmanager
def firefox(microphone):
    """Gives a function that makes a new profile which may use the microphone."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("firefox-esr")
    require(program and shutil.which("pulseaudio"), "firefox-esr and PulseAudio")
    with (
        tempfile.TemporaryDirectory() as folder,
        _sound_server(Path(folder), microphone) as (environment, play),
        serving(folder) as (dead_end, _),
        sync_playwright() as playwright,
    ):
        preferences = {
            "media.navigator.permission.disabled": True,
            "media.autoplay.default": 0,
            "services.settings.server": "data:,#remote-settings-dummy/v1",
            # Whatever is not for loopback goes to a proxy that forwards nothing.
            "network.proxy.type": 1,
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
            "network.dns.disabled": True,
        }
        for scheme in ("http", "ssl"):
            preferences[f"network.proxy.{scheme}"] = "127.0.0.1"
            preferences[f"network.proxy.{scheme}_port"] = int(dead_end.rpartition(":")[2])
        browser = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=program,
            firefox_user_prefs=preferences,
            env=environment | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
        )

        def new_context():
            context = browser.new_context()
            context.expose_function("playRecording", play)
            context.add_init_script(_PLAY_ON_OPEN)
            return context

        yield new_context


@contextmanager
def _sound_server(folder, microphone):
    socket = folder / "pulse"
    environment = os.environ | {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder / "run")}
    environment |= {"PULSE_SERVER": f"unix:{socket}", "PULSE_SINK": "speakers"}
    (folder / "run").mkdir(0o700)
    modules = *_MODULES, f"module-native-protocol-unix auth-anonymous=1 socket={socket}"
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={each}" for each in modules)]
    processes = [subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)]

    def stop(keep):
        while len(processes) > keep:
            with processes.pop() as process:
                process.terminate()

    def play():
        stop(keep=1)
        player = ["paplay", "--device=room", microphone.path]
        processes.append(subprocess.Popen(player, env=environment))

    try:
        wait_until(socket.exists, "PulseAudio")
        subprocess.run(["pactl", "set-default-source", "microphone"], env=environment, check=True)
        yield environment, play
    finally:
        stop(keep=0)
