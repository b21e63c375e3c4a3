"""What a person does on a page of the workbench."""

from playwright.sync_api import expect

from tests.helpers.backbones import CLASSES

expect.set_options(timeout=30_000)


def truth(name):
    return folder if (folder := name.partition("/")[0]) in CLASSES else "unknown"


def pictures(bench):
    """All but the audit's."""
    names = [one["name"] for one in bench.get("classes")["classes"]]
    return [one for name in names for one in bench.get("predictions", label=name)["pictures"]]


def shown(tab):
    tab.wait_for_selector(".stage img")
    return tab.get_attribute(".stage", "data-id")


def answer(tab, label=None):
    name = shown(tab)
    tab.keyboard.type(label or truth(name))
    tab.keyboard.press("Enter")
    expect(tab.locator(".stage")).not_to_have_attribute("data-id", name)
    return name


def click(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()
