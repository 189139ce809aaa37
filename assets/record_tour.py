"""Records the README's animation from the tour in JupyterLab: `python -m assets.record_tour`.

It needs the `dev` extra, Pillow and Chromium.
"""

import io
import tempfile
from pathlib import Path

import nbformat
from PIL import Image, ImageDraw

from tests.support.lab import REPOSITORY, chromium, go_to, jupyter_lab

PICTURE = REPOSITORY / "assets/pictures/tour.gif"
HEIGHT = 700


def play(widget, shoot):
    """`shoot(seconds, target)` keeps a frame, with the pointer on what is clicked next."""

    def stop(label):
        return widget.locator(f'[data-stop="{label}"]').first

    shoot(1.2, stop("CSE"))
    go_to(widget, "CSE")
    remark = widget.get_by_text("replaced by").first
    shoot(2.0, remark)
    remark.click()
    for seconds, label in [(2.2, "FuseOps"), (2.2, "Tile"), (2.2, "Assembly")]:
        shoot(seconds, stop(label))
        go_to(widget, label)
    shoot(2.2, stop("CSE"))
    go_to(widget, "CSE")
    verify = widget.get_by_role("button", name="Verify", exact=True)
    shoot(0.6, verify)
    verify.click()
    widget.get_by_text("Every step agrees").wait_for()
    run = widget.get_by_role("button", name="Run", exact=True).first
    shoot(1.8, run)
    run.click()
    widget.locator(".xp-heat").first.wait_for()
    shoot(2.6, None)


def pointed(frame, x, y):
    frame = frame.copy()
    outline = [(0, 0), (0, 19), (5, 15), (8, 22), (11, 21), (8, 14), (14, 14)]
    ImageDraw.Draw(frame).polygon([(x + dx, y + dy) for dx, dy in outline], "black", "white")
    return frame


def record(lab):
    tour = nbformat.read(REPOSITORY / "notebooks/tour.ipynb", as_version=4)
    lab.page.set_viewport_size({"width": 1400, "height": 1800})
    lab.run("tour.ipynb", next(cell.source for cell in tour.cells if cell.cell_type == "code"))
    widget, frames, pointer = lab.explorer(), [], (300, 300)

    def shoot(seconds, target):
        nonlocal pointer
        lab.page.mouse.move(0, 0)
        lab.page.wait_for_timeout(1500)  # for transitions, and panels that load late
        box = widget.bounding_box()
        still = Image.open(io.BytesIO(lab.page.screenshot(clip=box | {"height": HEIGHT})))
        frames.append((pointed(still, *pointer), seconds))
        if target:
            to = target.bounding_box()
            goal = [to[a] - box[a] + to[size] / 2 for a, size in (("x", "width"), ("y", "height"))]
            for part in (0.1, 0.3, 0.55, 0.78, 0.93, 1):
                place = (a + (b - a) * part for a, b in zip(pointer, goal))
                frames.append((pointed(still, *place), 0.25 if part == 1 else 0.05))
            pointer = goal

    play(widget, shoot)
    return frames


def save(frames):
    """With one palette for all, a frame stores only the pixels that changed."""
    width, height = frames[0][0].size
    stills = [image for image, seconds in frames if seconds > 1]
    sheet = Image.new("RGB", (width, height * len(stills)))
    for number, image in enumerate(stills):
        sheet.paste(image, (0, number * height))
    # The pale tints are kept exactly, since a quantizer would merge them.
    flat = [colour for _, colour in sorted(sheet.getcolors(1 << 24), reverse=True)[:64]]
    palette = sheet.quantize(190, Image.Quantize.MAXCOVERAGE)
    palette.putpalette([*sum(flat, ()), *palette.getpalette()[: 3 * 190]])
    first, *rest = (
        image.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE)
        for image, _ in frames
    )
    durations = [round(seconds * 1000) for _, seconds in frames]
    first.save(PICTURE, save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        with jupyter_lab(browser, Path(home)) as lab:
            save(record(lab))
    print(f"{PICTURE}: {PICTURE.stat().st_size:,} bytes")
