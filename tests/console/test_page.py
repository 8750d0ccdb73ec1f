import pytest
from selenium.webdriver.common.by import By

from support.browser import chromium
from support.manifests import messaging_policy
from support.processes import LOOPBACK, eventually

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def page(browser, gateway):
    browser.get(f"http://{LOOPBACK}:{gateway.admin_port}/")
    shows(browser, "#state", "live")
    yield browser
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def text_of(page, selector):
    return page.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)


def shows(page, selector, text):
    eventually(lambda: text in text_of(page, selector), f"{text!r} in {selector}")


def click(page, selector):
    page.find_element(By.CSS_SELECTOR, selector).click()


def type_into(page, selector, text):
    page.find_element(By.CSS_SELECTOR, selector).send_keys(text)


def test_policies_are_listed_in_order_with_live_hits_and_follow_reloads(page, gateway, resources):
    shows(page, "#policies tr:nth-child(1)", "dev/${ClientID}")
    with gateway.client("counted") as client:
        for _ in range(7):
            client.publish("dev/counted", "x")
    shows(page, "#policies tr:nth-child(1) td:last-child", "7")
    gateway.reload(*resources, *(messaging_policy(f"more-{number}", f"more/{number}") for number in range(300)))
    shows(page, "#policies-note", "200 of 302")
    type_into(page, "#policy-search", "more-299")
    shows(page, "#policies tr:only-child", "302")
    with gateway.changing_revision():
        gateway.write(gateway.text(*resources))
    gateway.write("kind: [")
    shows(page, "#trouble", "all.yaml")
    gateway.write(gateway.text(*resources))


def test_what_clients_choose_stays_text(page, gateway):
    with gateway.subscriber(f"{MARKUP}\u202e", f"$filter/Contains:{MARKUP}/in/{MARKUP}") as client:
        client.publish(f"out/{MARKUP}")
        shows(page, "#refusals", f"out/{MARKUP}")
        for expected in (MARKUP + r"\u{202e}", f"in/{MARKUP}", f"Contains:{MARKUP}"):
            shows(page, "#clients", expected)
        click(page, "#refusals button")
        shows(page, "#explanation .verdict", "Denied")
        shows(page, "#explanation", MARKUP)
        assert page.find_elements(By.CSS_SELECTOR, "main img") == []


def test_clients_can_be_searched(page, gateway):
    with gateway.subscriber("van-1", "jobs/north"), gateway.subscriber("van-2", "jobs/south"):
        shows(page, "#clients", "van-1")
        type_into(page, "#client-search", "SOUTH")
        shows(page, "#clients tr:only-child", "van-2")


def test_the_form_explains(page):
    click(page, "summary")
    for name, text in (("destination", "dev/d1"), ("clientID", "d1"), ("content", "long")):
        type_into(page, f"[name={name}]", text)
    click(page, "button.primary")
    shows(page, "#explanation .verdict", "rejected by filter short")
    type_into(page, "[name=address]", "nowhere")
    click(page, "button.primary")
    shows(page, "#explanation .verdict", "address")


def test_it_follows_the_colour_scheme(page):
    def background(scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        return page.find_element(By.TAG_NAME, "body").value_of_css_property("background-color")

    assert background("dark") != background("light")
