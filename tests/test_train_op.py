"""The train op's name on real TensorFlow 1.15, by the import and by the patch."""
import importlib.util

import pytest

import sources
import tfsaverfix
from tfsaverfix._cli import main
from training import VERSION, stock, tf, v1

pytestmark = pytest.mark.skipif(VERSION != (1, 15), reason="the fork is of 1.15")
METHODS = ("apply_gradients", "_distributed_apply")


@pytest.fixture(params=["import", "patch"])
def fix(request):
    """Leaves TensorFlow stock, and gives a function that switches the fix on."""
    def apply_patch():
        assert main(["patch", "apply", str(sources.tree("tf"))]) == 0
        spec = importlib.util.spec_from_file_location(
            "patched", "tf/tensorflow/python/training/optimizer.py")
        patched = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(patched)
        for name in METHODS:
            assert hasattr(getattr(patched.Optimizer, name), "_tf_decorator")
            setattr(v1.train.Optimizer, name,
                    patched._ensure_train_op_name(getattr(v1.train.Optimizer, name)))

    with stock():
        originals = {name: getattr(v1.train.Optimizer, name) for name in METHODS}
        yield tfsaverfix.install if request.param == "import" else apply_patch
        tfsaverfix.uninstall()
        for name, original in originals.items():
            setattr(v1.train.Optimizer, name, original)


@pytest.fixture
def stand_in(fix):
    import fork_stand_in

    for name in METHODS:
        setattr(v1.train.Optimizer, name, getattr(fork_stand_in, name))
    return fork_stand_in


def build(name="optimize", global_step=False, scope=None, times=1, distributed=False):
    """The names of the results, those in TRAIN_OP, the graph, and the values after a step."""
    with v1.Graph().as_default() as graph:
        strategy = tf.distribute.MirroredStrategy(["/cpu:0"]) if distributed else None
        with (strategy or tf.distribute.get_strategy()).scope():
            weight = v1.Variable(1.0, name="weight")
        step = v1.train.create_global_step() if global_step else None
        optimizer = v1.train.GradientDescentOptimizer(0.25)

        def minimize():
            return optimizer.minimize(weight * weight, step, name=name)

        with v1.name_scope(scope):
            if strategy:
                with strategy.scope():
                    results = strategy.experimental_local_results(
                        strategy.extended.call_for_each_replica(minimize))
            else:
                results = [minimize() for _ in range(times)]
        with v1.Session() as session:
            session.run(v1.global_variables_initializer())
            session.run(results[-1])
            values = session.run([weight] + ([step] if global_step else []))
        return ([op.name for op in results], [op.name for op in v1.get_collection("train_op")],
                graph.as_graph_def(), values)


CASES = pytest.mark.parametrize("case, names", [
    ({}, ["optimize"]),
    ({"name": None}, ["GradientDescent"]),
    ({"global_step": True}, ["optimize"]),
    ({"scope": "new_model", "global_step": True}, ["new_model/optimize"]),
    ({"times": 2}, ["optimize", "optimize_1"]),
    ({"distributed": True}, ["optimize"]),
], ids=["plain", "unnamed", "global-step", "scope", "twice", "strategy"])


@pytest.mark.parametrize("global_step, loss_scaling, returned, collected", [
    (False, "0", "optimize/optimize/-apply", "optimize/optimize/-apply"),
    (True, "0", "optimize/group_deps", "optimize/optimize/-apply"),
    (False, "1", "optimize", "cond/optimize/cond/optimize/-apply"),
])
def test_the_stand_in_has_the_forks_fault(global_step, loss_scaling, returned, collected,
                                          stand_in, monkeypatch):
    monkeypatch.setenv(stand_in.LOSS_SCALING, loss_scaling)
    assert build(global_step=global_step)[:2] == ([returned], [collected])


@CASES
@pytest.mark.parametrize("loss_scaling", ["0", "1"])
def test_names_become_upstreams_and_nothing_else_changes(case, names, loss_scaling, stand_in, fix,
                                                         monkeypatch):
    monkeypatch.setenv(stand_in.LOSS_SCALING, loss_scaling)
    _, _, old_graph, old_values = build(**case)
    fix()
    returned, collected, graph, values = build(**case)
    assert returned == collected == names
    assert values == old_values and values[0] == 0.5
    assert all(node in graph.node for node in old_graph.node)


@CASES
def test_upstreams_graph_stays_identical(case, names, fix):
    before = build(**case)
    fix()
    assert build(**case) == before and before[0] == names
