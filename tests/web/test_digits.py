"""The spoken prompt, with a real person's digits for a microphone."""

import pytest
import soundfile

from support.browser import ask_for, attempt, digits_on, last_event
from support.prompts import spoken
from support.visitors import LOGIN

OWN_BUTTONS = """async (options) => {
    const { verify } = await import("/voxveil.js");
    return verify({ ...options, seconds: 2 }).catch((error) => error.detail);
}"""


@pytest.fixture
def page(visitor, speech_folder, tmp_path):
    page, path = visitor.open(), tmp_path / "enrolment.wav"
    soundfile.write(path, spoken(speech_folder, "01234567899876543210"), 16000)
    visitor.enroll_from_python(page, [path])
    page.locator("voxveil-login").evaluate("(element) => element.removeAttribute('prompt')")
    return page


def test_digits_come_first_and_a_slip_earns_another_reading(
    visitor, page, server, microphone, speech_folder
):
    page.evaluate("void (navigator.mediaDevices.getUserMedia = null)")
    digits = "407219583"
    ask_for(page, digits, server.folder / "data/voxveil.db")
    assert page.locator("[aria-live]").text_content().split() == list(digits)
    assert "digits" in page.get_by_role("button").get_attribute("aria-describedby")
    page.keyboard.press("Escape")
    page.reload()
    visitor.open(page=page, prompt="on")
    attempt(page)
    assert digits_on(page) == digits

    # The owner's own voice, as in a recording of another login.
    microphone.plays(spoken(speech_folder, "861350274"))
    assert "Read them again" in attempt(page)
    assert visitor.client.export("sample").failures == 0
    microphone.plays(spoken(speech_folder, digits_on(page)))
    assert "accepted" in attempt(page)
    assert visitor.client.redeem(last_event(page)["token"], "sample").prompt is True


def test_who_is_asked_for_digits(visitor, microphone):
    page = visitor.open()
    visitor.enroll_from_python(page)
    microphone.plays(LOGIN)

    def own_buttons(**ticket):
        options = {"server": visitor.url, "ticket": visitor.ticket("verify", **ticket)}
        return page.evaluate(OWN_BUTTONS, options)

    assert visitor.client.redeem(own_buttons(), "sample").prompt is False
    assert "onPrompt" in own_buttons(prompt="required")

    visitor.open(page=page, ticket=visitor.ticket("verify", prompt="required"), prompt="off")
    assert "read these digits" in attempt(page)
    page.keyboard.press("Escape")
    visitor.open(page=page, ticket=visitor.ticket("verify", prompt="waived"), prompt="on")
    assert "accepted" in attempt(page)
    assert visitor.client.redeem(last_event(page)["token"], "sample").prompt_waived is True

    visitor.open(page=page).locator("voxveil-login").evaluate("""(element) => {
        element.removeAttribute("prompt");
        element.innerHTML = '<span slot="prompt">Guten Tag</span>';
    }""")
    page.get_by_role("button").click()
    page.get_by_text("Guten Tag").wait_for()
