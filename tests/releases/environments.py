"""A virtual environment for each minor release of TensorFlow. Needs uv and python3.X on PATH."""
import shutil
import subprocess
from pathlib import Path

_PYTHON_36 = ["protobuf<3.20", "numpy<1.17", "pytest<7.1"]
_OLD_PROTOBUF = ["protobuf<3.21"]

# Each minor release, with a Python that it has a wheel for, and the pins that it forgot.
RELEASES = {
    **dict.fromkeys(["0.12", *(f"1.{n}" for n in range(15))], ("3.6", _PYTHON_36)),
    **dict.fromkeys(["1.15", "2.0", "2.1"], ("3.7", _OLD_PROTOBUF)),
    **{f"2.{n}": ("3.8", _OLD_PROTOBUF) for n in range(2, 10)},
    **{f"2.{n}": ("3.10", ["numpy<2"]) for n in range(10, 15)},
    "2.15": ("3.11", []),
    # The newest Keras installs beside these, but needs a newer NumPy than they allow.
    "2.16": ("3.11", ["keras<3.2"]),
    "2.17": ("3.11", ["keras<3.7"]),
    **{f"2.{n}": ("3.11", ["protobuf<7"] if n == 20 else []) for n in range(18, 23)},
}
_OURS = ["wrapt", "tqdm", "google-crc32c", "h5py", "hypothesis", "pytest", "setuptools"]


def python_for(minor, folder):
    """Builds the environment in the folder, unless it is there. The package is not installed."""
    python, pins = RELEASES[minor]
    home = Path(folder, minor).resolve()
    interpreter, finished = home / "bin" / "python", home / "finished"
    if not finished.exists():
        has_cpu_wheel = tuple(map(int, minor.split("."))) >= (2, 1)
        wheel = f"tensorflow{'-cpu' if has_cpu_wheel else ''}=={minor}.*"
        # pip takes several times as long, which adds up over forty releases.
        _run("uv", "venv", "--clear", "--python", shutil.which("python" + python) or python, home)
        _run("uv", "pip", "install", "--python", interpreter, wheel, *pins, *_OURS)
        finished.touch()
    return interpreter


def _run(*command):
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE,
                   stderr=subprocess.STDOUT, universal_newlines=True)
