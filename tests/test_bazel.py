"""A real Bazel, with no network: the documented .bazelrc line, and http_archive."""
import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

import disk
import sources
from tfsaverfix._cli import main

pytestmark = pytest.mark.bazel
GUIDE = Path(__file__).resolve().parent.parent / "docs" / "source-builds.md"
NATIVE_RULES = {
    "cc": "cc_binary cc_library cc_test cc_toolchain cc_toolchain_suite",
    "java": "java_binary java_import java_library java_runtime java_toolchain"}
RETENTION_TEST = """
import os, tensorflow as tf
v1, run = tf.compat.v1, os.environ["TEST_TMPDIR"] + "/lr[0.1]"
os.mkdir(run)
with v1.Graph().as_default(), v1.Session() as session:
    session.run(v1.Variable(0).initializer)
    saver = v1.train.Saver(max_to_keep=1)
    for step in range(3):
        saver.save(session, run + "/model", global_step=step)
assert len(os.listdir(run)) == 4, "max_to_keep leaked"
"""


@pytest.fixture
def bazel(scratch):
    """A workspace with stubs for the repositories that Bazel would download."""
    for language, rules in NATIVE_RULES.items():
        disk.write(f"stubs/rules_{language}/{language}/BUILD", "")
        disk.write(f"stubs/rules_{language}/{language}/defs.bzl", "".join(
            f"def {rule}(**kwargs):\n    native.{rule}(**kwargs)\n" for rule in rules.split()))
    disk.write("stubs/remote_coverage_tools/BUILD", "".join(
        f"filegroup(name = '{name}', visibility = ['//visibility:public'])\n"
        for name in ("coverage_report_generator", "lcov_merger")))
    for stub in os.listdir("stubs"):
        disk.write(f"stubs/{stub}/WORKSPACE", "")
    disk.write("project/WORKSPACE", "".join(
        f"local_repository(name = '{stub}', path = '{scratch}/stubs/{stub}')\n"
        for stub in os.listdir("stubs")))
    disk.write("project/.bazelrc", "\n".join([
        "common --experimental_repository_disable_download",
        f"build --python_path={sys.executable} --incompatible_use_python_toolchains=false",
        *re.findall(r"^test:tfsaverfix .*", GUIDE.read_text(encoding="utf-8"), re.M), ""]))
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    return lambda *arguments: disk.run(
        "bazel", "--batch", "--nohome_rc", f"--output_user_root={scratch}/output", *arguments,
        cwd="project", env={"PATH": path})


def test_a_py_test_fails_without_the_config_and_passes_with_it(bazel):
    disk.write("project/retention_test.py", RETENTION_TEST)
    disk.write("project/BUILD", "py_test(name = 'retention_test', srcs = ['retention_test.py'])")
    without = bazel("test", "--test_output=errors", "//...")
    assert without.returncode == 3 and "max_to_keep leaked" in without.stdout, without.stderr
    fixed = bazel("test", "--test_output=errors", "--config=tfsaverfix", "//...")
    assert fixed.returncode == 0, fixed.stdout + fixed.stderr


def test_http_archive_applies_the_series(bazel, scratch):
    archive = shutil.make_archive("downloads/tf", "gztar", str(sources.tree("tree")))
    shutil.copytree(sources.SERIES, "project/patches")
    disk.write("project/patches/BUILD", "")
    disk.write("project/WORKSPACE", Path("project/WORKSPACE").read_text() + f"""
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(
    name = "org_tensorflow",
    urls = ["file://{os.path.abspath(archive)}"],
    sha256 = "{hashlib.sha256(Path(archive).read_bytes()).hexdigest()}",
    patches = {["//patches:" + patch.name for patch in sources.PATCHES]},
    patch_args = ["-p1"],
    build_file_content = "filegroup(name = 'files', srcs = glob(['**/*.py']))",
)
""")
    result = bazel("build", f"--distdir={scratch}/downloads", "@org_tensorflow//:files")
    assert result.returncode == 0, result.stderr
    assert main(["patch", "apply", "tree"]) == 0
    (fetched,) = Path("output").glob("*/external/org_tensorflow/tensorflow")
    assert disk.snapshot(fetched) == disk.snapshot("tree/tensorflow")
