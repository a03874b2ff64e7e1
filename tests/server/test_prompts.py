"""Who sees the digits, when they change, and what a login must sign."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.voices import ManualLogin, draw, echo_client, voice, wallet_of
from voxveil.api import logins as api
from voxveil.api.bearers import Bearer
from voxveil.errors import (
    LockedError,
    NotFoundError,
    PromptExpiredError,
    PromptRequiredError,
    ProtocolError,
    TooManyMisreadingsError,
    UnauthorizedError,
)
from voxveil.schemes.envelope import Binding, Draw
from voxveil.server.policy import DAY, Policy
from voxveil.server.prompts import Prompt

OWNER, STRANGER = voice(1), voice(2)


def prompted(client, speech=OWNER, **options):
    ticket = client.ticket("alice", "verify", **options)
    return ManualLogin(client, "alice", speech, ticket=ticket, digits=draw(client, "alice", ticket))


def test_every_digit_is_as_likely_in_every_place():
    drawn = [Prompt().shown(0, Policy()).digits for _ in range(5000)]
    counts = Counter(pair for digits in drawn for pair in enumerate(digits))
    assert len(counts) == 90
    assert all(350 < count < 650 for count in counts.values())  # seven standard deviations


def test_the_signed_texts_are_as_the_protocol_page_says():
    assert Draw(b"TICKET", b"ID")._text() == b"\6\0\0\0prompt\6\0\0\0TICKET\2\0\0\0ID"
    text = Binding("S", "H", b"TICKET", "407219583").signed_text(b"start")
    assert text == b"\5\0\0\0start\1\0\0\0S\1\0\0\0H\x0f\0\0\0TICKET407219583"


def test_new_tickets_draw_nothing_and_cost_nothing(client):
    assert len({draw(client, "alice") for _ in range(40)}) == 1
    assert client.export("alice").recent_failures == 0
    assert prompted(client).start().finish()


def test_waiting_gives_ten_redraws_a_month_and_never_a_lock(client, skip_time):
    seen = []
    for _ in range(20):
        seen.append(draw(client, "alice"))
        skip_time(121)
    assert len(set(seen)) == len(set(seen[:11])) == 11
    assert prompted(client).start().finish()
    after_login = draw(client, "alice")
    skip_time(29 * DAY)
    assert after_login == draw(client, "alice") not in seen
    skip_time(DAY)
    assert draw(client, "alice") != after_login


def test_any_other_draw_costs_an_attempt(client):
    seen = set()
    for _ in range(5):
        seen.add(draw(client, "alice"))
        prompted(client, STRANGER).start()
    assert len(seen) == 5
    with pytest.raises(LockedError, match="failed attempts"):
        draw(client, "alice")


def test_a_ticket_keeps_its_digits_while_they_are_read_again(client, skip_time):
    ticket = client.ticket("alice", "verify")
    digits = draw(client, "alice", ticket)
    skip_time(200)
    assert draw(client, "alice", ticket, misread=True) == digits


def test_digits_serve_one_attempt_however_many_tickets_saw_them(client):
    first, second = prompted(client), prompted(client)
    assert first.start().finish()
    with pytest.raises(PromptExpiredError):
        second.start()
    assert client.export("alice").recent_failures == 0
    ticket = second.ticket.text
    again = ManualLogin(client, "alice", OWNER, ticket=ticket, digits=draw(client, "alice", ticket))
    assert again.start().finish()


def test_replaced_digits_cannot_be_kept_in_hand(client, skip_time):
    early = prompted(client)
    skip_time(121)
    draw(client, "alice")
    with pytest.raises(PromptExpiredError):
        early.start()


def test_parallel_draws_agree(client):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: draw(client, "alice"), range(12)))) == 1


def test_a_login_signs_the_digits_that_its_ticket_was_shown(client):
    ticket = client.ticket("alice", "verify")
    digits = draw(client, "alice", ticket)
    other = f"{(int(digits) + 1) % 10**9:09}"
    for options in ({"ticket": ticket, "digits": other}, {"digits": digits}):
        with pytest.raises(ProtocolError, match="signature"):
            ManualLogin(client, "alice", OWNER, **options).start()


def test_a_ticket_alone_neither_sees_digits_nor_spends_readings(client):
    (held,) = wallet_of(client, "alice").read()
    ticket, id_ = Bearer.parse(client.ticket("alice", "verify")), bytes.fromhex(held.id)
    for signature in (
        b"",
        Draw(ticket.digest, id_).sign(bytes(32)),
        Draw(bytes(32), id_).sign(held.signing_seed),
    ):
        request = api.PromptRequest(device=held.id, signature=signature, misread=True)
        with pytest.raises(ProtocolError):
            client._link.call(api.DRAW_PROMPT, request, ticket)
    with pytest.raises(NotFoundError):
        draw(client, "alice", client.ticket("bob", "verify"))
    with pytest.raises(UnauthorizedError):
        draw(client, "alice", client.ticket("alice", "enroll"))


def test_each_device_has_its_own_digits(client, database_url, tmp_path):
    with echo_client(database=database_url, home=tmp_path / "phone") as phone:
        phone.enroll("alice", OWNER)
        assert draw(phone, "alice") != draw(client, "alice")


@pytest.mark.parametrize("clock_error", [0, 365 * DAY])
def test_misreadings_are_limited_but_are_no_failures(client, skip_time, clock_error):
    skip_time(clock_error)
    assert len({draw(client, "alice", misread=True) for _ in range(9)}) == 1
    skip_time(-clock_error)
    for misread in (True, False):
        with pytest.raises(TooManyMisreadingsError) as refusal:
            draw(client, "alice", misread=misread)
        assert 500 < refusal.value.retry_after <= 600
    assert client.export("alice").recent_failures == 0
    skip_time(601)
    assert prompted(client).start().finish()


def test_unlocking_forgives_misreadings(client):
    with pytest.raises(TooManyMisreadingsError):  # noqa: PT012
        for _ in range(10):
            draw(client, "alice", misread=True)
    client.unlock("alice")
    assert prompted(client).start().finish()


def test_a_required_prompt_is_passed_only_by_reading_or_a_waiver(client):
    earlier, shown = client.ticket("alice", "verify"), client.ticket("alice", "verify")
    draw(client, "alice", shown)
    client.require_prompt()
    for ticket in (None, earlier, shown):
        with pytest.raises(PromptRequiredError):
            ManualLogin(client, "alice", OWNER, ticket=ticket).start()
    assert client.export("alice").recent_failures == 0
    assert prompted(client).start().finish()
    assert not prompted(client, STRANGER).start().finish()
    assert client.verify("alice", OWNER, ticket=client.ticket("alice", "verify", prompt="waived"))
    client.require_prompt(False)
    assert client.verify("alice", OWNER)
    strict = client.ticket("alice", "verify", prompt="required")
    with pytest.raises(PromptRequiredError):
        ManualLogin(client, "alice", OWNER, ticket=strict).start()


def test_the_token_says_whether_the_prompt_was_read(server, remote):
    remote.enroll("alice", OWNER)
    shown = remote.ticket("alice", "verify")
    draw(remote, "alice", shown)
    waiver = remote.ticket("alice", "verify", prompt="waived")
    for make, expected in [
        (lambda: ManualLogin(remote, "alice", OWNER, ticket=shown), (False, False)),
        (lambda: ManualLogin(remote, "alice", OWNER, ticket=waiver), (False, True)),
        (lambda: prompted(remote), (True, False)),
        (lambda: prompted(remote, prompt="waived"), (True, False)),
    ]:
        login = make().start()
        assert login.finish()
        redeemed = remote.redeem(login.decision.token, "alice")
        assert (redeemed.prompt, redeemed.prompt_waived) == expected


def test_one_application_requires_it_of_its_own_users_alone(server, remote):
    remote.require_prompt()
    assert remote.application().require_prompt
    assert not server.client().application().require_prompt
    for override, rule in [(None, "required"), ("waived", "waived")]:
        ticket = Bearer.parse(remote.ticket("alice", "verify", prompt=override))
        assert remote._link.call(api.DESCRIBE_TICKET, api.DescribeRequest(), ticket).prompt == rule
