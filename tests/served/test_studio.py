"""The studio and `/docs` in Chromium, as an artist would use them."""

import base64
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import inkmill
from benchmarks.browser import loop_on_canvas
from inkmill import images
from tests.support import INKMILL, ODD_NAME, STYLES, creature, encoded, metric, picture, psnr, wait_for

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
ODD_FILE = """-it's a "$(photo)", <b>é;.png"""
_AS_BASE64 = """(image) => image.decode().then(() => {
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight];
  canvas.getContext("2d").drawImage(image, 0, 0);
  return canvas.toDataURL().split(",")[1];
})"""
_AS_DROPPED = """([bytes, name]) => {
  const dragged = new DataTransfer();
  dragged.items.add(new File([Uint8Array.fromBase64(bytes)], name));
  return dragged;
}"""

expect.set_options(timeout=60_000)


@pytest.fixture
def visit(browser, url):
    """Open a model's desk. No script may fail, nothing may come from elsewhere, and nothing may stick out sideways."""
    pages, faults = [], []

    def open_desk(model, path="", **device):
        page = browser.new_page(**device or {"viewport": {"width": 1280, "height": 900}})
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda own: own.url.startswith((url, "blob:", "data:")) or faults.append(own.url))
        page.goto(f"{url}/{path}")
        if model:
            page.get_by_label("Model", exact=False).first.select_option(model)
            expect(page.get_by_text("Drawn by version")).to_be_visible()
        pages.append(page)
        return page

    yield open_desk
    for page in pages:
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        page.close()
    assert not faults


def upload(name, content):
    return {"name": name, "mimeType": "", "buffer": content}


def command(page):
    return page.locator("[data-part=command]")


def shown(page, part="result"):
    return images.decode(base64.b64decode(page.locator(f"[data-part={part}]").evaluate(_AS_BASE64)))


@contextmanager
def redrawn(page):
    former = page.locator("[data-part=result]").get_attribute("src")
    yield
    expect(page.locator("[data-part=result]")).not_to_have_attribute("src", former)


def downloaded(page, button, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    download.value.save_as(file := folder / download.value.suggested_filename)
    return Image.open(file)


def made_again(page, folder):
    """The pictures that the two commands on the page give in a shell."""
    path = f"{Path(INKMILL).parent}{os.pathsep}{os.environ['PATH']}"
    for code in page.locator("code").all_text_contents():
        subprocess.run(["bash", "-c", code], cwd=folder, env=os.environ | {"PATH": path}, check=True)
    return [Image.open(file) for file in (*folder.glob("drawn/*"), folder / "again.png")]


def test_illustrating(visit, smoke_bundle, tmp_path):
    page, model, photo = visit(ODD_NAME), inkmill.load(smoke_bundle), encoded(picture(0, (1500, 1000)))
    (tmp_path / ODD_FILE).write_bytes(photo)
    (tmp_path / ODD_NAME).symlink_to(smoke_bundle)
    page.dispatch_event(
        "main",
        "drop",
        {"dataTransfer": page.evaluate_handle(_AS_DROPPED, [base64.b64encode(photo).decode(), ODD_FILE])},
    )
    expect(page.locator("[data-part=caption]")).to_have_text(ODD_FILE)
    page.get_by_role("radio", name=STYLES[0]).press("ArrowRight")
    page.get_by_label("Blend with").select_option(STYLES[0])
    page.get_by_label("Its share").fill("0.25")
    page.get_by_label("Strength").press("ArrowLeft")
    expect(command(page)).to_contain_text("--mix=0.25 --strength=0.95 --size=1280")
    options = {"style": STYLES[1], "blend": STYLES[0], "mix": 0.25, "strength": 0.95}
    assert psnr(shown(page, "after"), model.illustrate(photo, size=1280, **options)) > 50
    assert shown(page, "before") == model.illustrate(photo, size=1280, strength=0)
    full = downloaded(page, "Download at full size", tmp_path)
    assert full.size == (1500, 1000) and [psnr(full, own) > 50 for own in made_again(page, tmp_path)] == [True, True]

    page.get_by_label("Before and after").press("End")
    expect(page.locator("[data-part=before]")).to_have_css("clip-path", "inset(0px 0% 0px 0px)")
    page.get_by_role("button", name="See all styles").click()
    expect(page.get_by_role("region", name="All styles").locator(".tile:has(img[src])")).to_have_text(STYLES)
    page.get_by_label("Seed").fill("7")
    expect(command(page)).to_contain_text("--seed=7")
    page.get_by_label("From a picture").set_input_files(upload("art.png", encoded(picture(3))))
    expect(command(page)).to_contain_text("--reference=art.png")


def test_errors_appear_in_words_and_lose_nothing(visit):
    page = visit("smoke", **PHONE)
    before = shown(page, "after")
    page.get_by_label("Choose a photo").set_input_files(upload("notes.txt", b"words"))
    expect(page.get_by_role("alert")).to_contain_text("not a picture")
    assert shown(page, "after") == before
    page.context.set_offline(True)
    page.get_by_role("button", name="Shuffle").tap()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_drawing_a_character(visit, character_bundles, tmp_path):
    page = visit("flats")
    (tmp_path / "flats").symlink_to(character_bundles["flats"])
    stages = []
    for loop in (0.5, 0.65, 0.25), (0.5, 0.25, 0.15):
        with redrawn(page):
            loop_on_canvas(page, *loop)
            page.mouse.up()
        stages.append(shown(page))
    assert [own.getpixel((32, 16))[3] for own in stages] == [0, 255]  # The head is there only in the second.
    for keys, stage in ("Control+z", stages[0]), ("Control+Shift+z", stages[1]):
        with redrawn(page):
            page.keyboard.press(keys)
        assert shown(page) == stage

    page.get_by_label("Direction 2").fill("-2")
    expect(command(page)).to_contain_text("--shift=0,-2 ")
    page.get_by_role("button", name="Variations").click()
    expect(page.locator("[data-part=variations] img[src]")).to_have_count(8)
    with redrawn(page):
        page.get_by_role("radiogroup", name="Variations").get_by_role("radio").last.check()
    assert "--seed=0" not in command(page).text_content()

    head, swatch = (
        shown(page).getpixel((32, 16)),
        page.get_by_role("radiogroup", name="Colour").get_by_role("radio").last,
    )
    swatch.check()
    page.get_by_role("application").click()
    expect(command(page)).to_contain_text("--colors=colors.png")
    colours = downloaded(page, "Save colors.png", tmp_path)
    assert "#" + bytes(colours.getpixel((128, 165))[:3]).hex().upper() == swatch.input_value()
    assert np.abs(np.subtract(colours.getpixel((128, 64)), head)).max() < 30 and colours.getpixel((5, 5))[3] == 0
    downloaded(page, "Save sketch.png", tmp_path)
    drawn = downloaded(page, "Download", tmp_path)
    assert [psnr(drawn, own) > 45 for own in made_again(page, tmp_path)] == [True, True]


def test_starting_from_a_picture_refining_and_cancelling(visit, url, character_bundles):
    page, hero = visit("flats"), encoded(creature(1))
    page.get_by_label("Start from a picture").set_input_files(upload("hero.png", hero))
    expect(command(page)).to_contain_text("--image=hero.png")
    unrefined = shown(page)
    page.get_by_label("Steps").fill("1000")
    page.get_by_role("button", name="Refine").press("Enter")
    wait_for(lambda: 2 <= page.get_by_role("progressbar").evaluate("bar => bar.value") < 1000)
    page.keyboard.press("Enter")  # The focus has moved to Cancel.
    expect(page.get_by_role("status")).to_have_text("Refining was stopped.")
    assert shown(page) == unrefined
    wait_for(lambda: metric(url, "inkmill_queue_requests") == 0, 20)
    page.get_by_label("Steps").fill("3")
    page.get_by_role("button", name="Refine").click()
    expect(command(page)).to_contain_text("--steps=3")
    page.get_by_role("application").scroll_into_view_if_needed()
    loop_on_canvas(page, 0.15, 0.15, 0.1)
    page.mouse.up()
    expect(command(page)).to_contain_text("--colors=colors.png --sketch=sketch.png")
    assert shown(page).getpixel((32, 40))[3] == 255  # The picture's body is still there.


@pytest.mark.parametrize("way", ["keyboard", "finger", "pen"])
def test_a_stroke_needs_no_mouse(way, visit):
    page = visit("flats", **PHONE)
    canvas, input_ = page.get_by_role("application"), page.context.new_cdp_session(page)
    box = canvas.bounding_box()
    corners = [
        {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
        for x, y in [(0.5, 0.5), (0.8, 0.5), (0.8, 0.8), (0.5, 0.8), (0.5, 0.5)]
    ]
    if way == "keyboard":
        for key in ["Space", *(f"Arrow{to}" for to in ("Right", "Down", "Left", "Up") for _ in range(9)), "Space"]:
            canvas.press(key)
    elif way == "finger":
        for kind, points in [
            ("touchStart", corners[:1]),
            *(("touchMove", [own]) for own in corners[1:]),
            ("touchEnd", []),
        ]:
            input_.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        for kind, own in [
            ("mousePressed", corners[0]),
            *(("mouseMoved", own) for own in corners),
            ("mouseReleased", corners[0]),
        ]:
            input_.send("Input.dispatchMouseEvent", {"type": kind, "button": "left", "pointerType": "pen"} | own)
    expect(command(page)).to_contain_text("--sketch=sketch.png")
    assert [shown(page, "glimpse").getpixel(at)[3] for at in ((41, 41), (20, 20))] == [255, 0]
    expect(page.locator("[data-part=glimpse]")).to_be_in_viewport()


def test_a_model_that_reads_only_colours_offers_no_pen(visit):
    page = visit("colors")
    expect(page.get_by_role("radio", name="Pen")).to_have_count(0)
    loop_on_canvas(page, 0.5, 0.5, 0.2)
    page.mouse.up()
    expect(command(page)).to_contain_text("generate colors --colors=colors.png --seed=0")


def test_imported_models_offer_seeds_domains_and_refining(visit):
    page = visit("imported-illustrator")
    page.get_by_role("radio", name="seed 2").check()
    page.get_by_label("Domain").select_option("1")
    expect(command(page)).to_contain_text("--seed=2 --domain=1")
    page = visit("imported-characters")
    expect(page.get_by_role("application")).to_have_count(0)
    page.get_by_label("Start from a picture").set_input_files(upload("hero.png", encoded(creature(1))))
    expect(page.get_by_role("status")).to_contain_text("Press Refine")
    page.get_by_label("Steps").fill("2")
    page.get_by_role("button", name="Refine").click()
    expect(command(page)).to_contain_text("--image=hero.png --seed=0 --steps=2")


def test_docs_can_try_a_request_as_it_stands(visit):
    page = visit(None, "docs")
    page.get_by_text("/v1/models/{name}/illustrate").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("name").fill("smoke")
    page.locator("input[type=file]").first.set_input_files(upload("a.png", encoded(picture(0))))
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table img")).to_have_js_property("naturalWidth", picture(0).width)
