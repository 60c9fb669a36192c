"""Redraw the example crops: three people at the door, and the second of them in the yard."""

from pathlib import Path

from PIL import Image

from offline.datasets.drawn import draw_person

CAMERAS = ["door", "yard"]

if __name__ == "__main__":
    for camera, person in [("door", 1), ("door", 2), ("door", 3), ("yard", 2)]:
        image = Image.fromarray(draw_person(person, CAMERAS.index(camera)))
        image.save(Path(__file__).with_name(f"{camera}-{person}.png"), optimize=True)
