"""Where OAUTHBEARER's tokens come from, and how long they are kept."""

import pytest
from pydantic import ValidationError

from earlybell.log.brokers import Brokers, KafkaUnavailable
from earlybell.log.tokens import Tokens
from earlybell.oauth import NoTokenError
from earlybell.settings import Settings

OAUTH = {"kafka_security_protocol": "SASL_SSL", "kafka_sasl_mechanism": "OAUTHBEARER"}


def test_a_token_is_renewed_at_half_its_life_and_never_used_once_it_may_have_expired(tmp_path):
    file, now = tmp_path / "a token", 0
    tokens = Tokens(Settings(**OAUTH, kafka_oauth_command=f"cat '{file}'"), lambda: now)
    file.write_text("first\n")
    assert tokens.token() == "first"
    file.write_text("second\n")
    now = 29
    assert tokens.token() == "first"
    now = 30
    assert tokens.token() == "second"
    file.unlink()
    now = 70
    assert tokens.token() == "second"
    now = 85
    with pytest.raises(NoTokenError, match="exited with 1"):
        tokens.token()


@pytest.mark.parametrize(
    "command, why",
    [
        ("echo Bearer hush", "the token and nothing else"),
        ("true", "the token and nothing else"),
        ("./no-such-program hush", "No such file"),
    ],
)
def test_a_command_that_gives_no_token_is_named_before_kafka_is_tried(command, why):
    brokers = Brokers(Settings(**OAUTH, kafka="127.0.0.1:1", kafka_oauth_command=command))
    with pytest.raises(KafkaUnavailable, match=f"kafka_oauth_command.*{why}") as raised:
        brokers.connect(pytest.fail)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    "settings, why",
    [
        (OAUTH, "needs either"),
        (OAUTH | {"kafka_oauth_client_id": "bell"}, "needs either"),
        (OAUTH | {"kafka_oauth_client_id": "bell", "kafka_oauth_command": "a"}, "needs either"),
        (OAUTH | {"kafka_oauth_command": "a", "kafka_username": "b"}, "takes no kafka_username"),
        (OAUTH | {"kafka_oauth_command": " "}, "give a program"),
        (OAUTH | {"kafka_oauth_command": "cat 'a"}, "No closing quotation"),
        (OAUTH | {"kafka_oauth_token_url": "http://login.example/"}, "should match"),
        (OAUTH | {"kafka_oauth_extensions": {"a": "b\1auth=c"}}, "should match"),
        ({"kafka_oauth_command": "a"}, "need kafka_sasl_mechanism OAUTHBEARER"),
        ({"kafka_sasl_mechanism": "OAUTHBEARER"}, "needs a SASL"),
    ],
)
def test_half_given_or_unsafe_settings_are_refused(settings, why):
    with pytest.raises(ValidationError, match=why):
        Settings(**settings)
