"""Start the real node and a camera, teach objects by service, and print and draw what the node reports.

With no options the camera shows a photograph of a garage with two printed photographs moving through it,
and the motorcycle's engine is taught from another photograph of it. All come with scikit-image.

  scripts/demo --output demo.mp4
  scripts/demo --teach cover.jpg --width 0.135 --camera shelf.jpg
  scripts/demo --name mug --width 0.12 --camera 0          # the object in the middle of webcam 0
  scripts/demo --console                                   # watch and teach in a browser
  scripts/demo --console --camera 0
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image

import scenes
from harness import CameraDriver, Harness, capture, image_message, wait_for
from objrec_ros import Camera
from objrec_ros.cli.inputs import media_in
from objrec_ros.drawing.detections import percent
from objrec_ros.errors import ObjrecError
from objrec_ros.frames.camera_file import read_camera
from objrec_ros.frames.encodings import decode_image
from objrec_ros.frames.files import VIDEO_SUFFIXES, Video, VideoWriter, read_picture, write_picture
from objrec_ros.msg import DetectionArray
from objrec_ros.node.messages import pose_matrix

RATE = 30  # frames a second
PRINT_WIDTH = 0.16  # metres
# The garage's stereo pair, as scikit-image documents it: pixels, and metres between the two cameras.
FOCAL, CENTRE_X, CENTRE_Y, CENTRE_SHIFT, BASELINE = 994.978, 311.193, 254.877, 31.086, 0.193001
ENGINE = [(332, 315), (365, 245), (470, 243), (478, 275), (448, 325), (425, 368), (345, 365)]  # left picture


def garage():
    """Return the built-in Learn requests, and an endless supply of (stamp, image, camera)."""
    left, right, disparity = skimage.data.stereo_motorcycle()
    left_eye, right_eye = (
        Camera([[FOCAL, 0, CENTRE_X + shift], [0, FOCAL, CENTRE_Y], [0, 0, 1]], left.shape[1::-1])
        for shift in (0, CENTRE_SHIFT)
    )
    prints = {"astronaut": bgr(skimage.data.astronaut()), "coffee": bgr(skimage.data.coffee())}
    lessons = [
        {"name": name, "capture": capture(each), "width": PRINT_WIDTH} for name, each in prints.items()
    ]
    seen_from_left = capture(bgr(left), left_eye, np.float32(FOCAL * BASELINE / (disparity + CENTRE_SHIFT)))
    engine = cv2.fillPoly(np.zeros(left.shape[:2], np.uint8), [np.array(ENGINE)], 255)
    lessons.append({"name": "engine", "capture": seen_from_left, "mask": image_message(engine)})

    def frames():
        for number in itertools.count():
            sway, image = np.sin(number / RATE * 1.5), bgr(right)
            poses = [
                scenes.pose((-0.19 + 0.02 * sway, -0.1, 1.0 + 0.08 * sway), (10, 35 * sway, 15)),
                scenes.pose((0.23, 0.12, 0.9), (-30, 10, 25 * sway)),
            ]
            for picture, pose in zip(prints.values(), poses):
                image = scenes.paste(image, picture, scenes.projection(picture, PRINT_WIDTH, pose, right_eye))
            yield number / RATE, scenes.photograph(image, number), right_eye

    return lessons, frames()


def bgr(rgb):
    return np.ascontiguousarray(rgb[..., ::-1])


def is_video(path):
    return path.suffix.lower() in VIDEO_SUFFIXES


def own_lessons(args):
    for path in media_in(args.teach):
        image, mask = read_picture(path)
        region = {} if mask is None else {"mask": image_message(mask)}
        yield {"name": args.name or path.stem, "capture": capture(image), "width": args.width, **region}


def own_frames(args):
    """Yield (stamp, image, camera) of a webcam, a video, or pictures that are shown for a second each."""
    camera = args.calibration and read_camera(args.calibration)
    if args.camera[0].isdigit() or is_video(Path(args.camera[0])):
        frames = Video(int(args.camera[0]) if args.camera[0].isdigit() else Path(args.camera[0]))
    else:
        frames = enumerate(
            read_picture(path).image for path in media_in([Path(each) for each in args.camera])
        )
    for stamp, image in frames:
        yield stamp, image, camera


def describe(detection):
    text = (
        f"{detection.name} #{detection.id}".ljust(16) + f"probability {percent(detection.probability):>4}  "
    )
    if not detection.has_position:
        return text + f"at pixel ({detection.center_x:.0f}, {detection.center_y:.0f}); --width gives a pose"
    pose, millimetres = (
        pose_matrix(detection.pose.pose),
        1e3 * np.sqrt(detection.pose.covariance[:15:7].sum()),
    )
    text += "at ({:+.3f}, {:+.3f}, {:+.3f}) m ± {:.1f} mm".format(*pose[:3, 3], millimetres)
    if detection.has_orientation:
        turn = Rotation.from_matrix(scenes.pose()[:3, :3].T @ pose[:3, :3]).as_euler("XYZ", degrees=True)
        text += ", turned ({:+.0f}, {:+.0f}, {:+.0f})° from face on".format(*turn)
    return text


class Demo:
    def __init__(self, harness, fov):
        print("Starting objrec_node.", flush=True)
        self.harness, self.node = harness, harness.start(horizontal_fov=fov)
        self.results = harness.listen(DetectionArray, "/objrec/detections")
        self.pictures = harness.listen(Image, "/objrec/debug_image", 1)
        self.driver = CameraDriver(harness.node)
        self.node.call("list_objects")

    def show(self, stamp, image, camera):
        """Publish a frame, again if it is lost while DDS connects. Return its detections and its picture."""
        header = self.driver.header(10 + stamp)
        self.results.clear()
        self.pictures.clear()

        def answered():
            return all(inbox and inbox[-1].header == header for inbox in (self.results, self.pictures))

        for _ in range(30):
            self.driver.send(image, camera, header)
            try:
                wait_for(answered, timeout=1.0)
            except TimeoutError:
                continue
            return self.results[-1].detections, decode_image(self.pictures[-1])
        sys.exit(f"The node does not answer. Its log:\n{self.node.log}")

    def teach(self, lesson, image, camera):
        """Keep the camera running meanwhile, for a lesson that has no picture of its own."""
        call = self.node.send("learn", **lesson)
        while not call.done():
            self.show(-5, image, camera)
            time.sleep(1 / RATE)
        print(f"/objrec/learn {lesson['name']}: {call.result().message}")
        if not call.result().success:
            sys.exit(1)

    def serve(self, frames, port, seconds):
        """Start the console, and play the frames at their own pace."""
        for subscription in list(self.harness.node.subscriptions):  # the page needs none of them
            self.harness.node.destroy_subscription(subscription)
        console = self.harness.start(executable="objrec_console", port=port)
        wait_for(lambda: "http://" in console.log or console.process.poll() is not None)
        if console.process.poll() is not None:
            sys.exit(console.log.replace("console_port or console_address", "--port"))
        print(f"{console.log}Click on something in the picture to teach it. Ctrl-C ends this.", flush=True)
        end, last = time.monotonic() + seconds, (np.inf, 0.0)  # the stamp last sent, and when
        for stamp, image, camera in frames:
            time.sleep(max(0, stamp - last[0] - (time.monotonic() - last[1])))
            last = stamp, time.monotonic()
            if last[1] > end:
                break
            self.driver.send(image, camera)


def parse():
    parser = argparse.ArgumentParser(
        "scripts/demo", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--teach", nargs="+", type=Path, default=[], metavar="PICTURE", help="each is named after its file")
    add("--name", help="of the object; without --teach it is the one in the middle of the first frame")
    add("--width", type=float, default=0.0, help="of the object in metres, which gives it a pose")
    add(
        "--camera",
        nargs="+",
        metavar="SOURCE",
        help="pictures, a folder of them, a video, or a webcam's number",
    )
    add("--calibration", type=Path, metavar="YAML", help="of that camera, as ROS writes it")
    add("--fov", type=float, default=60.0, help="its horizontal field of view if uncalibrated (default: 60°)")
    add("--seconds", type=float, help="how much to watch (default: all of a file, 20 s of a webcam)")
    add("--output", type=Path, default=Path("objrec_demo.png"), help="the last frame, or all in an .mp4")
    add("--console", action="store_true", help="serve the page until Ctrl-C, and write no picture")
    add("--port", type=int, default=8765, help="of the page (default: 8765)")
    args = parser.parse_args()
    if (args.teach or args.name) and not args.camera:
        parser.error("--teach and --name need --camera")
    if args.camera and not (args.teach or args.name or args.console):
        parser.error("--camera needs --teach, --name or --console")
    if args.seconds is None and args.console:
        args.seconds = np.inf
    if args.seconds is None:
        args.seconds = 3.0 if not args.camera else 20.0 if args.camera[0].isdigit() else np.inf
    return args


def watch(demo, frames, seconds, output):
    """Print the detections once a second, and write the last picture or a video."""
    video, start, printed = None, None, -np.inf
    if is_video(output):
        video = VideoWriter(output, RATE)
        demo.harness.callback(video.close)
    for stamp, image, camera in frames:
        start = stamp if start is None else start
        if stamp - start > seconds:
            break
        detections, picture = demo.show(stamp, image, camera)
        if video:
            video.write(picture)
        if stamp - printed >= 1:
            printed = stamp
            lines = [describe(each) for each in detections] or ["nothing"]
            print(f"/objrec/detections at {stamp:.0f} s:", *lines, sep="\n  ")
    if not video:
        write_picture(output, picture)
    print(f"Wrote {output}")


def main():
    args = parse()
    if args.camera:
        lessons, frames = list(own_lessons(args)), own_frames(args)
        if args.name and not lessons:
            lessons = [{"name": args.name, "width": args.width}]
    else:
        lessons, frames = garage()
        if args.console:  # one print is left for the visitor to teach
            lessons = [lesson for lesson in lessons if lesson["name"] != "coffee"]
    first = next(frames)
    frames = itertools.chain([first], frames)
    with Harness() as harness:
        demo = Demo(harness, args.fov)
        for lesson in lessons:
            demo.teach(lesson, *first[1:])
        if args.console:
            again = (frame for _ in itertools.count() for frame in own_frames(args))  # when a file ends
            demo.serve(itertools.chain(frames, again), args.port, args.seconds)
        else:
            watch(demo, frames, args.seconds, args.output)


if __name__ == "__main__":
    try:
        main()
    except (ObjrecError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
