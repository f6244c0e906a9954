"""The set-up pages."""

from fastapi.routing import iter_route_contexts

from tests.web.school import ADMIN, BIO_TUTOR


def test_every_set_up_route_is_for_administrators_alone(served):
    nobody, tutor, admin = served.nobody(), served.signed_in(BIO_TUTOR), served.signed_in(ADMIN)
    for route in iter_route_contexts(served.app.routes):
        if route.path.startswith("/setup"):
            for method in route.methods:
                ask = "get" if method == "GET" else "submit"
                assert getattr(nobody, ask)(route.path).headers["location"].startswith("/login")
                assert getattr(tutor, ask)(route.path).status_code == 403, route.path
    for section in served.app.state.setup_sections:
        assert f'aria-current="page">{section.label}<' in admin.text(section.path)
    assert "/setup" not in tutor.text("/inbox")
