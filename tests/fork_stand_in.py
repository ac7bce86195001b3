"""A stand-in for the optimizer of NVIDIA's 1.15 fork. It is not the fork's code.

It only produces the names that the fork does, on top of upstream's optimizer.
"""
import os

from tensorflow.python.distribute import distribution_strategy_context as strategies
from tensorflow.python.framework import ops
from tensorflow.python.ops import control_flow_ops, state_ops

LOSS_SCALING = "TF_ENABLE_AUTO_MIXED_PRECISION_LOSS_SCALING"


def _misnamed(optimizer, update, global_step, name):
    name = name or optimizer.get_name()

    def apply():
        with ops.name_scope(name) as scope:
            applied = control_flow_ops.group(*update(), name=scope + "-apply")
            ops.add_to_collection(ops.GraphKeys.TRAIN_OP, applied)
            if global_step is None:
                return applied
            with ops.control_dependencies([applied]):
                return control_flow_ops.group(state_ops.assign_add(global_step, 1))

    if os.environ.get(LOSS_SCALING) != "1":
        return apply()
    branch = control_flow_ops.cond(ops.convert_to_tensor(True), apply, control_flow_ops.no_op)
    return control_flow_ops.group(branch, name=name)


def apply_gradients(self, grads_and_vars, global_step=None, name=None):
    if strategies.has_strategy():
        return strategies.get_replica_context().merge_call(
            self._distributed_apply, args=(grads_and_vars, global_step, name))
    return _misnamed(
        self, lambda: [state_ops.assign_sub(variable, gradient * self._learning_rate)
                       for gradient, variable in grads_and_vars], global_step, name)


def _distributed_apply(self, distribution, grads_and_vars, global_step=None, name=None):
    return _misnamed(self, lambda: [distribution.group(distribution.extended.update(
        variable, lambda one, change: one.assign_sub(change * self._learning_rate),
        args=(distribution.reduce("SUM", gradient, None),)))
        for gradient, variable in grads_and_vars], global_step, name)
