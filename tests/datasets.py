"""A small data set in OGBench's layout."""

import numpy as np


def walks(episodes=40, steps=10, seed=0):
    """Random walks on an open floor, at the point maze's speed."""
    rng = np.random.default_rng(seed)
    actions = rng.normal(size=(episodes, steps + 1, 2)).clip(-1, 1)
    places = rng.uniform(1, 3, (episodes, 1, 2)) + 0.2 * (actions.cumsum(axis=1) - actions)
    return {
        "observations": places.reshape(-1, 2).astype(np.float32),
        "actions": actions.reshape(-1, 2).astype(np.float32),
        "terminals": np.tile(np.arange(steps + 1) == steps, episodes),
    }


def by_episode(arrays):
    ends = np.flatnonzero(arrays["terminals"])[:-1] + 1
    cut = [np.split(values, ends) for values in arrays.values()]
    return [dict(zip(arrays, each, strict=True)) for each in zip(*cut, strict=True)]


def save_d4rl(path, arrays, **options):
    """A row a step, so that an episode's last state is only among the next ones."""
    import h5py

    steps = ~arrays["terminals"]
    with h5py.File(path, "w") as file:
        for name in arrays.keys() - {"terminals"}:
            file.create_dataset(name, data=arrays[name][steps], **options)
            if name != "actions":
                file.create_dataset(f"next_{name}", data=arrays[name][1:][steps[:-1]], **options)
        file["timeouts"] = arrays["terminals"][1:][steps[:-1]]
        file["terminals"], file["rewards"] = np.zeros(steps.sum(), bool), np.zeros(steps.sum())
        file["infos/goal"], file["metadata/algorithm"] = np.zeros((steps.sum(), 2)), "random"
    return path


def save_minari(folder, arrays, storage="hdf5"):
    from gymnasium import spaces
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    def seen(rows):
        if "achieved_goals" not in rows:
            return rows["observations"]
        goals = dict.fromkeys(("achieved_goal", "desired_goal"), rows["achieved_goals"])
        return {"observation": rows["observations"]} | goals

    def space(values):
        if isinstance(values, dict):
            return spaces.Dict({key: space(inner) for key, inner in values.items()})
        return spaces.Box(-np.inf, np.inf, values.shape[1:], values.dtype)

    folder.mkdir(parents=True)
    both = space(seen(arrays)), space(arrays["actions"])
    MinariStorage.new(folder / "data", *both, data_format=storage).update_episodes(
        EpisodeBuffer(
            observations=seen(rows),
            actions=rows["actions"][:-1],
            rewards=np.zeros(len(rows["actions"]) - 1),
            terminations=np.zeros(len(rows["actions"]) - 1, bool),
            truncations=rows["terminals"][1:],
        )
        for rows in by_episode(arrays)
    )
    return folder
