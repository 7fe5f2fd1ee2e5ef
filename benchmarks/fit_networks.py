#!/usr/bin/env python3
"""Fit the search's three networks on generated scenes. It needs PyTorch, 12 GB and an hour of one core.

Each network is fitted on what those before it let through, so name them in this order: proposer screen
comparer. The shipped weights come from two such runs, the second with --resume and an empty work folder.
"""

import argparse
import pickle
from functools import cache
from itertools import groupby
from pathlib import Path

import cv2
import fitting
import numpy as np
import torch
from generated.cutouts import drawing, parts_of, sights_of
from generated.scenes import make_scene, make_world
from generated.things import Pictures
from training import comparers, proposer
from training.layers import fit
from training.pairs import Gallery

from objrec_ros import fitted

THINGS, SCENES, DRAWINGS = 6000, 10000, 12
STEPS = {"proposer": 8000, "screen": 5000, "comparer": 10000}


def generated(data):
    """A world and its scenes. Posters are its prints, and rooms and kitchens its backdrops."""
    folders, rng = (["distractors"], ["milieu", "kitchen-views/scenes"]), np.random.default_rng(0)
    paths = [sorted(path for name in names for path in (data / name).glob("*.jpg")) for names in folders]
    pictures = Pictures(*([cv2.imread(str(path)) for path in each] for each in paths))
    pictures.photographs.extend(drawing(rng) for _ in range(DRAWINGS))
    cutouts = [part for picture in pictures.photographs for part in parts_of(picture, rng)]
    for _, sights in groupby(fitting.labelled_examples(data / "turntable"), lambda example: example[0]):
        cutouts += sights_of(*list(zip(*sights))[1:], rng)
    print(len(cutouts), "cutouts", flush=True)
    world = make_world(rng, pictures, THINGS, cutouts)
    return world, [make_scene(rng, world, pictures.photographs) for _ in range(SCENES)]


def kept(path, make):
    """What `make` gives. That takes minutes, so it is kept in a file."""
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    with path.open("rb") as file:
        return pickle.load(file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+", choices=list(STEPS))
    parser.add_argument("--data", type=Path, required=True, help="the folder of labelled sets")
    parser.add_argument("--work", type=Path, required=True, help="a folder for 4 GB of generated scenes")
    parser.add_argument("--steps", type=int, help="instead of each network's own number")
    parser.add_argument("--resume", action="store_true", help="start from the last fit in the work folder")
    args = parser.parse_args()
    torch.manual_seed(0)
    world, scenes = kept(args.work / "scenes.pickle", lambda: generated(args.data))
    gallery = cache(lambda: Gallery(world, scenes, np.random.default_rng(2)))
    for name in args.networks:
        rng = np.random.default_rng(1)
        if name == "proposer":
            network = proposer.make_network()
            lessons = proposer.Lessons(network, world, scenes, rng)
        else:
            network, pairs = (
                comparers.make_network(name),
                kept(args.work / "pairs.pickle", gallery().proposed),
            )
            lessons = comparers.Lessons(name, network, gallery(), pairs, rng)
        if args.resume:
            network.load_state_dict(torch.load(args.work / f"{name}.pt"))
        fit(network, lessons.losses, args.steps or STEPS[name], fitted.FOLDER / f"{name}.npz")
        torch.save(network.state_dict(), args.work / f"{name}.pt")


if __name__ == "__main__":
    main()
