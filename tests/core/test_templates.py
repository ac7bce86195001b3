"""Which names make a series. The expected series are model-labelled."""
import pytest

from tfsaverfix._checkpoints import series, templates


@pytest.mark.parametrize("names, template, steps", [
    ("cp-0009.ckpt cp-0010.ckpt", "cp-{step}.ckpt", [9, 10]),
    ("ckpt_2 ckpt_20", "ckpt_{step}", [2, 20]),
    ("7 8", "{step}", [7, 8]),
    ("weights.05.hdf5 weights.10.hdf5", "weights.{step}.hdf5", [5, 10]),
    ("weights.01-0.93.h5 weights.02-10.4.h5", "weights.{step}-*.h5", [1, 2]),
    ("w.01.0.93.h5 w.02.0.41.h5", "w.{step}.*.h5", [1, 2]),
    ("m_0.52_3.h5 m_0.41_4.h5 m_nan_5.h5", "m_*_{step}.h5", [3, 4, 5]),
    ("r_-1.5_e1 r_2.5_e2", "r_*_e{step}", [1, 2]),
    ("acc91_ep1.h5 acc87_ep2.h5", "acc*_ep{step}.h5", [1, 2]),
    ("net_5_71.h5 net_10_93.h5 net_15_88.h5", "net_{step}_*.h5", [5, 10, 15]),
    ("vgg16_lr1e-05_3.h5 vgg16_lr1e-05_4.h5", "vgg16_lr1e-05_{step}.h5", [3, 4]),
    ("w-01-0.9.h5 w-01-0.8.h5 w-02-0.7.h5", "w-{step}-*.h5", [1, 1, 2]),
    ("yolov3.001.h5 yolov3.002.h5", "yolov3.{step}.h5", [1, 2]),
    ("m_20240130-231000_ep9.h5 m_20240201-070500_ep10.h5", "m_*_ep{step}.h5", [9, 10]),
    ("model-0.52-100 model-0.41-200", "model-*-{step}", [100, 200]),
])
def test_one_series(names, template, steps):
    found = series.of_names(names.split())
    assert [found[name] for name in names.split()] == [(template, step) for step in steps]
    assert [templates.step_in(name, template) for name in names.split()] == steps


@pytest.mark.parametrize("names, expected", [
    ("fold1_ep1 fold1_ep2 fold2_ep1 fold2_ep2", ["fold1_ep{step}", "fold2_ep{step}"]),
    ("lr0.1_1 lr0.1_2 lr0.01_1 lr0.01_2", ["lr0.01_{step}", "lr0.1_{step}"]),
    ("gen_1 gen_2 disc_1 disc_2 final", ["disc_{step}", "final", "gen_{step}"]),
    ("fold1-100 fold2-100", ["fold1", "fold2"]),
    ("a1-5 a1-6 a2-7 a2-8", ["a1", "a2"]),
    ("loss1.35 loss1.21", ["loss1.21", "loss1.35"]),
    ("2024-01-31_08-20.h5 2024-02-01_07-05.h5", ["2024-01-31_08-20.h5", "2024-02-01_07-05.h5"]),
    ("loss_0.5 loss_0.4", ["loss_0.4", "loss_0.5"]),
    ("lr=1e-05 lr=1e-06", ["lr=1e-05", "lr=1e-06"]),
])
def test_several_series(names, expected):
    assert sorted({name for name, _ in series.of_names(names.split()).values()}) == expected


def test_a_keras_files_series_is_always_a_guess():
    assert series.of_names([], ["m-1", "m-2"]) == {"m-1": ("m-{step}", 1), "m-2": ("m-{step}", 2)}


def test_a_star_is_a_number_and_no_other_text():
    assert templates.step_in("weights.05-best.h5", "weights.{step}-*.h5") is None
