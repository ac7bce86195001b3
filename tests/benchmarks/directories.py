"""Large directories, made much faster than TensorFlow would make them."""
import os
from pathlib import Path


def crowded(count):
    """A directory of files that are not checkpoints, with no state file. The cases share it."""
    if not os.path.isdir("crowded"):
        os.mkdir("crowded")
        for number in range(count):
            open(f"crowded/sample{number}.png", "w").close()
    if os.path.exists("crowded/checkpoint"):
        os.remove("crowded/checkpoint")
    return "crowded"


def copy_checkpoint(source, prefix, steps):
    """Writes the files of the checkpoint `source` as PREFIX-STEP, for each step."""
    source = Path(source)
    files = {path.name[len(source.name):]: path.read_bytes()
             for path in source.parent.glob(source.name + ".*")}
    os.makedirs(os.path.dirname(prefix), exist_ok=True)
    for step in steps:
        for suffix, data in files.items():
            with open(f"{prefix}-{step}{suffix}", "wb") as handle:
                handle.write(data)


def write_state(prefix, steps, since=None):
    """Lists the steps. With `since`, it adds a manager's timestamps, which start after that."""
    directory, series = os.path.split(prefix)
    lines = [f'model_checkpoint_path: "{series}-{steps[-1]}"']
    lines += [f'all_model_checkpoint_paths: "{series}-{step}"' for step in steps]
    if since is not None:
        lines += [f"all_model_checkpoint_timestamps: {since + step}" for step in steps]
        lines.append(f"last_preserved_timestamp: {since}")
    Path(directory, "checkpoint").write_text("\n".join(lines) + "\n")
