"""What a tensor's name tells a person."""
import re

_OBJECT_GRAPH_PARTS = re.compile(
    r"/\.ATTRIBUTES/VARIABLE_VALUE\Z|(?<=/)\.(ATTRIBUTES|OPTIMIZER_SLOT)/")
_OPTIMIZERS = ("(Ada(m|mW|max|grad|gradDA|delta)|AdamWeightDecayOptimizer|Nadam|RMS[Pp]rop|Momentum"
               "|Ftrl|LAMB|SGD|ProximalAdagrad|adam_[mv])(_[0-9]+)?")
_OF_AN_OPTIMIZER = re.compile(
    r"(^|/)(\.OPTIMIZER_SLOT|\w*optimizers?(_weights|_[0-9]+)?)/"  # In objects, and in Keras.
    rf"|(^|/){_OPTIMIZERS}(/|\Z)|(^|/)beta[12]_power(_[0-9]+)?\Z")


def shortened(name: str) -> str:
    return _OBJECT_GRAPH_PARTS.sub("", name)


def is_an_optimizers(name: str) -> bool:
    # TensorFlow may reach the weights of a Keras 3 model through the optimizer's list of them.
    return _OF_AN_OPTIMIZER.search(name) is not None and "/_trainable_variables/" not in name
