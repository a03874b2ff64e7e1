"""Start the example: build the browser client, run a Voxveil server, and serve the site.

Everything that it stores goes when it stops.
"""

import argparse
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import uvicorn
from app import create_app

WEB = Path(__file__).resolve().parents[2] / "web"
VOXVEIL = [sys.executable, "-m", "voxveil"]


def run(*command: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    return result.stdout.strip()


def require_free(port: int, option: str) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        sys.exit(f"Cannot use port {port} ({error.strerror}). Choose another with {option}.")


def build(assets: Path) -> None:
    npm = shutil.which("npm")
    if npm is None:
        sys.exit("Building the browser client needs Node.js 20.19 or later, with npm.")
    if not (WEB / "node_modules").is_dir():
        run(npm, "ci", "--ignore-scripts", cwd=WEB)
    run("node", WEB / "build.js", assets)
    run(*VOXVEIL, "models", "export-web", "campplus", "--out", assets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="the site's")
    parser.add_argument("--voxveil-port", type=int, default=8000, help="the Voxveil server's")
    arguments = parser.parse_args()
    require_free(arguments.port, "--port")
    require_free(arguments.voxveil_port, "--voxveil-port")
    # Passkeys need a host name.
    site, server = (
        f"http://localhost:{arguments.port}",
        f"http://127.0.0.1:{arguments.voxveil_port}",
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    with tempfile.TemporaryDirectory(prefix="voxveil-example-") as temporary:
        folder = Path(temporary)
        build(folder / "assets")
        database = f"sqlite:///{folder / 'data/voxveil.db'}"
        store = ["--home", folder / "data", "--database", database, "--keys", folder / "keys"]
        origins = ["--origin", site, "--origin", f"http://127.0.0.1:{arguments.port}"]
        key = run(
            *VOXVEIL, "keys", "create", "--app", "web-login", "--require-prompt", *origins, *store
        )
        app = create_app(server, key, folder / "assets", folder / "accounts.db")
        serve = [*VOXVEIL, "serve", "--port", str(arguments.voxveil_port), *store]
        with subprocess.Popen(serve, stdout=subprocess.DEVNULL) as voxveil:
            try:
                print(f"Open {site} and sign up. Press Ctrl+C to stop.", flush=True)
                uvicorn.run(app, port=arguments.port, log_level="warning")
            finally:
                voxveil.terminate()


if __name__ == "__main__":
    main()
