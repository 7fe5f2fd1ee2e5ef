"""The commands and their options."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, _ActionsContainer
from collections.abc import Callable
from pathlib import Path

from objrec_ros import __version__

_POSE = ("X", "Y", "Z", "QX", "QY", "QZ", "QW")
_NO_BAG_OPTIONS = {"camera_info": None, "no_depth": True, "depth_scale": 0.0, "depth_registered": False}


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="objrec", description="Teach objects from pictures, and find them again.")
    parser.add_argument("--version", action="version", version=f"objrec {__version__}")
    parser.set_defaults(library=None, threads=2, max_image_size=1280)
    _library_options(parser)
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)

    def command(name: str, run: str, purpose: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        sub.set_defaults(run=run)
        _library_options(sub)
        return sub

    _learn_options(command("learn", "teaching.learn", "teach objects from pictures, video, a bag or a mesh"))
    _recognize_options(
        command("recognize", "searching.recognize", "find objects in pictures, videos, bags or a webcam")
    )
    _evaluate_options(
        command("evaluate", "evaluating.evaluate", "score the library on your labelled pictures")
    )

    sub = command("explain", "searching.explain", "draw why each object was or was not found in a picture")
    sub.add_argument("picture", type=Path)
    sub.add_argument("--only", action="append", metavar="NAME", help="explain this object; may be repeated")
    _output_option(sub, "objrec_explained.png")

    sub = command("list", "managing.list_objects", "list the taught objects")
    sub.add_argument("--json", action="store_true", help="print a line of JSON for each")

    sub = command("show", "managing.show", "draw an object's views, their features and their uncertainty")
    sub.add_argument("name")
    _output_option(sub, "objrec_views.png")

    sub = command("forget", "managing.forget", "remove an object, or one of its examples")
    sub.add_argument("name")
    sub.add_argument("--example", type=_positive(int), metavar="ID", help="remove only this example")

    sub = command("edit", "managing.edit", "rename an object, set its size or move its frame")
    sub.add_argument("name")
    sub.add_argument("--new-name", metavar="NAME")
    sub.add_argument("--width", type=float, metavar="METRES", help="as in learn, for the oldest example")
    sub.add_argument("--origin", type=float, nargs=7, metavar=_POSE, help="the new frame in the present one")
    sub.add_argument("--ignore", action=BooleanOptionalAction, help="never report it, or do so again")

    sub = command("frame", "managing.frame", "list an object's named frames, such as grasps, or change one")
    sub.add_argument("name")
    sub.add_argument("frame", nargs="?")
    either = sub.add_mutually_exclusive_group()
    either.add_argument("--pose", type=float, nargs=7, metavar=_POSE, help="in the object's frame")
    either.add_argument("--remove", action="store_true")

    sub = command("adapt", "teaching.adapt", "learn the surroundings from frames that hold no taught object")
    either = sub.add_mutually_exclusive_group(required=True)
    either.add_argument("paths", nargs="*", type=Path, default=[], metavar="PATH", help="files or folders")
    either.add_argument("--clear", action="store_true", help="forget the surroundings")
    _image_option(sub)
    sub.set_defaults(camera=None, fov=None, rectified=False, depth=None, **_NO_BAG_OPTIONS)

    sub = command("export", "exchange.export", "write the library as plain files, or a model as PLY")
    sub.add_argument("path", type=Path, help="a new or empty folder, or a new FILE.ply")
    sub.add_argument("--name", help="the object for a PLY file; default: the file's name, or the only object")

    sub = command("import", "exchange.import_folder", "add an export, or a find_object_2d objects folder")
    sub.add_argument("folder", type=Path)
    sub.add_argument("--replace", action="store_true", help="overwrite objects of the same name")
    sub.add_argument("--keep-frames", action="store_true", help="keep find_object_2d's axes and TF names")
    sub.add_argument("--prefix", default="object", help="its object_prefix, for --keep-frames (%(default)s)")

    command("warmup", "managing.warmup", "compile now, so that the first start is quick")
    return parser


def _library_options(parser: ArgumentParser) -> None:
    # No defaults here: a command's would overwrite what was given before it.
    add = parser.add_argument_group("common options", argument_default=SUPPRESS).add_argument
    add("--library", type=Path, metavar="FILE", help="default: the node's, $ROS_HOME/objrec/library.db")
    add("--threads", type=_positive(int), metavar="N", help="the most cores to use (2)")


def _learn_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths", nargs="+", type=Path, metavar="PATH", help="in a folder, each subfolder or file is an object"
    )
    add("--name", help="teach all of it as one object; default: the name of each file or subfolder")
    add("--width", type=float, metavar="METRES", help="from the object's left to its right end, as pictured")
    add("--roi", type=_roi, metavar="X,Y,W,H|auto", help="default: all of a picture, the middle of a video")
    add("--point", type=_point, metavar="X,Y", help="a pixel on the object")
    add("--mask", type=Path, metavar="FILE", help="white on the object; default: the picture's alpha")
    add("--pose", type=float, nargs=7, metavar=_POSE, help="the object's frame in the camera's optical frame")
    _camera_options(parser)
    _depth_option(parser)
    _bag_options(
        parser, "--pose-frame", "a TF frame that the object is fixed to; --pose is then in that frame"
    )
    add("--unit", metavar="m|cm|mm|in", help="of a mesh; with it, a folder stands for its meshes")
    add("--duration", type=_positive(float), metavar="SECONDS", help="use only the start of a recording")
    add("--ignore", action="store_true", help="know it so that it is taken for no other, and never report it")
    add("--replace", action="store_true", help="drop each object's earlier examples, but keep its frame")
    add("--dry-run", action="store_true", help="change nothing")
    add("--draw", type=Path, metavar="FOLDER", help="write pictures of what was taken to be the object")


def _recognize_options(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group(required=True)
    either.add_argument("paths", nargs="*", type=Path, default=[], metavar="PATH", help="files or folders")
    either.add_argument("--webcam", type=int, nargs="?", const=0, metavar="N", help="until Ctrl-C")
    add = parser.add_argument
    add("--json", action="store_true", help="print a line of JSON for each picture or frame")
    add("--draw", type=Path, metavar="FOLDER", help="write annotated copies")
    add("--only", action="append", metavar="NAME", help="look for this object alone; may be repeated")
    add("--region", type=_box, metavar="X,Y,W,H", help="search only this part of the picture")
    _search_options(parser)
    _depth_option(parser)
    _bag_options(parser, "--target-frame", "give poses in this TF frame")


def _evaluate_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, help="COCO: the JSON file, or an exported folder or ZIP")
    add("--pictures", type=Path, metavar="FOLDER", help="default: where the export has them")
    add("--json", action="store_true", help="print the figures as JSON")
    _output_option(parser, "objrec_mistakes.png")
    _search_options(parser)


def _search_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--min-probability", type=float, default=0.5, metavar="P", help="report nothing below (%(default)s)")
    add("--max-image-size", type=int, default=SUPPRESS, metavar="PIXELS", help="search at this size (1280)")
    _camera_options(parser)


def _camera_options(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--camera", type=Path, metavar="YAML", help="the calibration, as ROS writes it")
    either.add_argument("--fov", type=float, metavar="DEGREES", help="horizontal, for want of a calibration")
    parser.add_argument("--rectified", action="store_true", help="use the calibration's projection matrix")


def _depth_option(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--depth",
        type=Path,
        metavar="FILE|TOPIC",
        help="16-bit millimetres or float metres; of a bag, the topic",
    )
    either.add_argument("--no-depth", action="store_true", help="leave a bag's depth unused")


def _image_option(parser: _ActionsContainer) -> None:
    parser.add_argument("--image", metavar="TOPIC", help="of a bag; needed if it has several cameras")


def _bag_options(parser: ArgumentParser, tf_option: str, tf_purpose: str) -> None:
    group = parser.add_argument_group("bag options")
    _image_option(group)
    add = group.add_argument
    add("--camera-info", metavar="TOPIC", help="default: camera_info beside the images")
    add("--depth-scale", type=_positive(float), default=0.0, metavar="METRES", help="per unit of depth")
    add("--depth-registered", action="store_true", help="depth fits the images, though its frame is another")
    add(tf_option, metavar="FRAME", help=tf_purpose)


def _output_option(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("-o", "--output", type=Path, default=default, metavar="FILE", help="(%(default)s)")


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not X,Y in pixels") from None
    return x, y


def _roi(text: str) -> str | tuple[int, ...]:
    return text if text == "auto" else _box(text)


def _box(text: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.split(",")]
    if len(parts) != 4 or not all(part.removeprefix("-").isdecimal() for part in parts):
        raise ArgumentTypeError(f"give four whole numbers X,Y,W,H, not {text!r}")
    return tuple(map(int, parts))


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) > 0:
            raise ArgumentTypeError(f"must be above 0, not {text}")
        return kind(text)

    return number
