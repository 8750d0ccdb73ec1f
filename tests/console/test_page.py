import signal

import pytest
from selenium.webdriver.common.by import By

from support.browser import chromium
from support.commands import ask
from support.manifests import access_filter, connection_policy, messaging_policy, resource
from support.mqtt_packets import Will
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
    complaints = [entry["message"] for entry in browser.get_log("browser") if entry["source"] != "network"]
    assert [message for message in complaints if "no answer from the gateway" not in message] == []


def text_of(page, selector):
    return page.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)


def shows(page, selector, text):
    eventually(lambda: text in text_of(page, selector), f"{text!r} in {selector}")


def click(page, selector):
    page.find_element(By.CSS_SELECTOR, selector).click()


def type_into(page, selector, text):
    page.find_element(By.CSS_SELECTOR, selector).send_keys(text)


def search(page, selector, text):
    page.find_element(By.CSS_SELECTOR, selector).clear()
    type_into(page, selector, text)


def explain_latest(page, text):
    shows(page, "#refusals tr", text)
    click(page, "#refusals button")


def box(page, selector):
    return page.execute_script("return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)


@pytest.fixture
def resize(page):
    def resize(width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    yield resize
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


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
    shows(page, "#trouble", f"revision {gateway.status()['revision']} still holds")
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
        search(page, "#client-search", "van-1 ")
        shows(page, "#clients tr:only-child", "van-1")


def test_policies_are_searched_by_the_text_that_is_shown(page, gateway, resources):
    gateway.reload(*resources, messaging_policy("slow", "slow", rateLimit={"messages": 1}))
    search(page, "#policy-search", "1 per ")
    shows(page, "#policies tr:only-child", "slow")
    search(page, "#policy-search", "spec")
    shows(page, "#policies-note", "No policy matches")
    gateway.reload(*resources)


def test_a_refusal_is_explained_as_it_happened_whatever_the_form_holds(page, gateway, resources):
    click(page, "summary")
    type_into(page, "[name=content]", "x")
    click(page, "summary")
    with gateway.client("d2") as client:
        client.publish("dev/d2", "too long")
        explain_latest(page, "dev/d2")
        shows(page, "#explanation .verdict", "Filtered\n\nrejected by filter short")
        client.publish("elsewhere")
    revision = gateway.status()["revision"]
    gateway.reload(*resources, messaging_policy("new", "elsewhere"))
    explain_latest(page, "elsewhere")
    shows(page, "#explanation .today", "policy new grants this")
    assert revision in text_of(page, "#explanation .asked")
    assert "Denied" in text_of(page, "#explanation .verdict")
    assert "new" not in text_of(page, "#explanation ol")
    gateway.reload(*resources)


def test_a_refused_will_is_explained_by_its_topic(page, gateway):
    with gateway.dial() as client:
        told = client.connect("d3", will=Will("dev/other")).properties["reason_string"]
    explain_latest(page, "dev/other")
    shows(page, "#explanation .verdict", told)
    assert "dev/${ClientID}" in text_of(page, "#explanation ol")


def test_fields_that_cannot_be_seen_have_no_say_and_no_verdict_outlasts_its_question(page, gateway):
    click(page, "summary")
    for name, text in (("destination", "dev/d4"), ("clientID", "d4"), ("content", "long"), ("groups", "left-over")):
        type_into(page, f"[name={name}]", text)
    click(page, "summary")
    click(page, "button.primary")
    shows(page, "#explanation .verdict", "Allowed")
    with gateway.client("d5"):
        shows(page, "#clients", "d5")
        click(page, "[aria-label^='Explain as d5']")
    assert text_of(page, "#explanation") == ""
    values = [page.find_element(By.NAME, name).get_property("value") for name in ("clientID", "content", "groups")]
    assert values == ["d5", "", ""]


def test_a_refused_subscription_is_no_hit(page, gateway):
    hits = int(gateway.metric("sluicegate_policy_grants_total", policy="watch"))
    with gateway.client("ruled") as client:
        assert min(client.subscribe(*(f"$filter/Regex:(/{number}" for number in range(3)))) >= 0x80
        client.subscribe("granted")
    assert gateway.metric("sluicegate_policy_grants_total", policy="watch") == hits + 1
    shows(page, "#policies tr:nth-child(2) td:last-child", str(hits + 1))


def test_the_focus_stays_and_buttons_have_names_of_their_own(page, gateway):
    with gateway.client("first") as first:
        shows(page, "#clients", "first")
        page.execute_script("document.querySelector(\"[aria-label^='Explain as first']\").focus()")
        with gateway.client("second") as second:
            first.subscribe("changed")
            assert [second.publish("twice") for _ in range(2)] == [0x87] * 2
            for selector, text in (("#clients", "second"), ("#clients", "changed"), ("#refusals", "twice")):
                shows(page, selector, text)
            assert page.switch_to.active_element.accessible_name == "Explain as first over MQTT"
            names = [button.accessible_name for button in page.find_elements(By.CSS_SELECTOR, "button")]
    assert len(set(names)) == len(names)


def test_the_answer_is_in_view_and_reasons_keep_their_room(page, gateway, resize):
    with gateway.client("long") as client:
        client.publish("x" * 600)
    resize(1280, 800)
    shows(page, "#refusals tr", "xxx")
    assert box(page, "#refusals td:nth-child(4)")["width"] > 250
    resize(390, 700)
    explain_latest(page, "xxx")
    shows(page, "#explanation .verdict", "Denied")
    verdict = box(page, "#explanation .verdict")
    assert 0 <= verdict["top"] < verdict["bottom"] <= 700
    assert page.execute_script("return document.documentElement.scrollWidth") <= 390


def test_it_says_who_can_and_what_a_client_can(page, gateway, resources):
    type_into(page, "[name=destination]", "dev/d7")
    click(page, "[value=who-can]")
    shows(page, "#explanation .grants", "clientIDs d7")
    search(page, "[name=destination]", "nowhere")
    click(page, "[value=who-can]")
    shows(page, "#explanation .verdict", "Nobody can")
    with gateway.client("d8"):
        shows(page, "#clients", "d8")
        click(page, "[aria-label^='What it can do: d8']")
        shows(page, "#explanation .grants", "dev/d8")
    gateway.reload(*resources, connection_policy("vans", {"clientIDs": ["van-*"]}))
    click(page, "[value=what-can]")
    shows(page, "#explanation .verdict", "It cannot connect")
    gateway.reload(*resources)


def test_it_shows_what_became_of_one_clients_messages(page, gateway):
    with gateway.client("d9") as client:
        for content in ("x", "too long", "too long"):
            client.publish("dev/d9", content)
        shows(page, "#clients", "d9")
        click(page, "[aria-label^='Its messages: d9']")
        shows(page, "#explanation", "1 forwarded, 2 filtered")
        assert "rejected by filter short" in text_of(page, "#explanation")
        assert "1 forwarded, 2 filtered" in ask(gateway, "client", "d9", output="text").text
    answer = ask(gateway, "client", "d9")
    assert (answer.status, answer.json["connected"]) == (1, False)
    click(page, "[value=client]")
    shows(page, "#explanation .verdict", answer.json["lastLeft"]["reason"])


def test_a_flood_of_refusals_leaves_other_clients_rows(page, gateway):
    with gateway.client("quiet") as client:
        client.publish("rare")
    shows(page, "#refusals", "rare")
    flood = """
        const { addRefusals } = await import("/console/traffic.js");
        const refusal = { time: 0, client: "noisy", address: "127.0.0.1", action: "Subscribe", stage: "deliver" };
        addRefusals(Array(300).fill({ ...refusal, destination: "t", outcome: "denied", reason: "no" }), 0, "");
        return document.querySelector("#refusals").rows.length;
    """
    assert page.execute_script(flood) == 200
    assert "Delivery of t" in text_of(page, "#refusals tr") and "rare" in text_of(page, "#refusals")


def test_it_lists_dead_letters_and_no_page_can_drop_or_replay_them(page, gateway, resources):
    check = access_filter("check", "Contains", "good", onReject="DeadLetter")
    gateway.reload(messaging_policy("p", "*", filters=["check"]), check, deadLetter={"topic": "dead"})
    with gateway.client("sender") as client:
        client.publish(MARKUP, "private")
    page.refresh()
    shows(page, "#letters", MARKUP)
    assert "private" not in page.page_source and page.find_elements(By.CSS_SELECTOR, "#letters :is(img, button)") == []
    gateway.reload(*resources, messaging_policy("p", "*"))
    attempt = """
        const sending = { method: "POST", headers: { "Sec-Sluicegate-Command": "1" }, body: '{"all": true}' };
        return (await fetch(`/commands/dead-letters/${arguments[0]}`, sending)).status;
    """
    assert [page.execute_script(attempt, command) for command in ("replay", "drop")] == [403, 403]
    assert len(ask(gateway, "dead-letters", "list").json["letters"]) == 1
    gateway.reload(*resources)


def test_it_tells_of_a_gateway_that_hangs_or_has_restarted(page, gateway):
    with gateway.client("early") as client:
        client.publish("before")
    shows(page, "#refusals tr", "before")
    gateway.process.signal(signal.SIGSTOP)
    shows(page, "#state", "no answer")
    gateway.restart()
    shows(page, "#refusals tr", "before the restart")
    with gateway.client("late") as client:
        client.publish("after")
    shows(page, "#refusals tr", "after")
    assert "restart" not in text_of(page, "#refusals tr")
    click(page, "#refusals .earlier button")
    shows(page, "#explanation", "has restarted since")
    assert "early" in text_of(page, "#explanation .asked")


def test_a_question_can_name_an_exchange(page, gateway, resources):
    gateway.reload(*resources, messaging_policy("european", "eu/*", exchange="orders"))
    shows(page, "#policies", "on exchange orders")
    click(page, "summary")
    for name, text in (("destination", "eu/fr"), ("exchange", "orders")):
        type_into(page, f"[name={name}]", text)
    click(page, "[value=who-can]")
    shows(page, "#explanation .grants", "european")
    assert "eu/fr on exchange orders" in text_of(page, "#explanation .asked")
    gateway.reload(*resources)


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


def test_blocks_and_lists_of_patterns_are_shown(page, gateway, resources):
    block = resource("ClientBlock", "van", clients={"clientIDs": ["van-13"]}, reason=MARKUP)
    gateway.reload(messaging_policy("several", topics=["a/+", "b/+"]), *resources, block)
    shows(page, "#blocks", MARKUP)
    shows(page, "#policies tr:first-child", "a/+, b/+")
    shows(page, "#policies tr:nth-child(2)", "own")
    gateway.reload(*resources)
    eventually(lambda: not page.find_element(By.ID, "blocks-section").is_displayed(), "the blocks to go")
