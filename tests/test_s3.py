"""TensorFlow 1.15's own S3 client against moto, which the tests start on loopback."""
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

from tfsaverfix._cli import main
from training import VERSION, Model, latest_step, manage, stock, v1

pytestmark = pytest.mark.s3


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Starts the server. Gives the path of its log, which has a line for each request."""
    assert VERSION == (1, 15) and shutil.which("moto_server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # All of these, so that the client looks nowhere else.
    os.environ.update(
        S3_ENDPOINT=f"127.0.0.1:{port}", S3_USE_HTTPS="0", S3_VERIFY_SSL="0",
        AWS_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="none",
        AWS_SECRET_ACCESS_KEY="none", NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")
    path = tmp_path_factory.mktemp("moto") / "log"
    with path.open("wb") as output:
        server = subprocess.Popen(["moto_server", "-H", "127.0.0.1", "-p", str(port)],
                                  stdout=output, stderr=output, env=dict(os.environ, PYTHONPATH=""))
    try:
        deadline = time.time() + 120
        while b"Running on" not in path.read_bytes():
            assert server.poll() is None and time.time() < deadline, path.read_text()
            time.sleep(0.1)
        urllib.request.urlopen(
            urllib.request.Request(f"http://127.0.0.1:{port}/bucket", method="PUT"))
        yield path
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def root(log, scratch):
    return f"s3://bucket/{scratch.name}/"


def keys(directory):
    return sorted(name for name in v1.gfile.ListDirectory(directory) if name)


def save(prefix, steps, keep=2, resume=None, **options):
    model = Model(keep, **options)
    if resume:
        model.restore(v1.train.latest_checkpoint(resume))
    return [model.save(prefix, step) for step in steps]


def files(*steps, series="model", ends=("data-00000-of-00001", "index", "meta")):
    return ["checkpoint"] + [f"{series}-{step}.{end}" for step in steps for end in ends]


@pytest.mark.parametrize("prefix, directory", [
    ("run/model", "run"), ("run//model", "run"), ("a//./run/model", "a/run"),
    ("lr[1]/model", "lr[1]"), ("a*/model", "a*")])
@pytest.mark.parametrize("sharded", [False, True])
def test_retention_and_look_up(prefix, directory, sharded, root):
    assert save(root + prefix, range(4), sharded=sharded)[-1] == root + prefix + "-3"
    assert keys(root + directory) == files(2, 3)
    assert v1.train.latest_checkpoint(root + directory) == root + directory + "/model-3"
    if "[" in prefix:
        with pytest.raises(ValueError, match=r"reads '\['.*Rename"):
            latest_step(root + directory)
    else:
        assert latest_step(root + os.path.dirname(prefix)) == 3


def test_stock_leaks_there(root):
    with stock():
        save(root + "lr[1]/model", range(4))
    assert keys(root + "lr[1]") == files(0, 1, 2, 3)


def test_manager(root):
    manage(root + "a//run/", range(4), keep=2)
    assert manage(root + "a/run", [4], keep=2) == 3
    assert keys(root + "a/run") == files(3, 4, series="ckpt", ends=("data-00000-of-00001", "index"))


def test_adoption(root, adopt):
    save(root + "run/model", [1, 2])
    save(root + "run/model", [3], resume=root + "run")
    assert keys(root + "run") == files(2, 3)


def test_the_commands(root, capfd):
    save(root + "top/run/model", range(4), keep=None)
    v1.gfile.Remove(root + "top/run/checkpoint")
    assert main(["ls", root + "top", "--recursive", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["totals"]["unlisted"]["count"] == 4
    assert main(["repair", root + "top/run", "--yes"]) == 0
    assert main(["prune", root + "top/run/", "--keep", "2", "--yes"]) == 0
    assert main(["ls", root + "nowhere"]) == 2
    assert keys(root + "top/run") == files(2, 3)
    with stock():
        assert latest_step(root + "top/run") == 3


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("adopting", [False, True])
def test_requests_for_each_save_stay_within_a_fifth_of_stock(sharded, adopting, root, log, request):
    def count(directory):
        model = Model(keep=2, sharded=sharded)
        for step in range(3):
            model.save(root + directory + "/model", step)
        before = log.read_bytes().count(b" HTTP/1.1")
        for step in range(3, 8):
            model.save(root + directory + "/model", step)
        return (log.read_bytes().count(b" HTTP/1.1") - before) / 5

    with stock():
        theirs = count("stock")
    if adopting:
        request.getfixturevalue("adopt")
    ours = count("fixed")
    print(f"requests for each save: stock {theirs:g}, patched {ours:g}")
    assert 0 < ours <= 1.2 * theirs
