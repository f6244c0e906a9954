"""The sections of the set-up pages, in the order of their tabs and of the checklist."""

from earlybell.web.setup import (
    accounts,
    checklist,
    connectors,
    delivery,
    lti,
    message_templates,
    privacy,
    rejected,
    sources,
    status,
    teams,
    terms,
)

SECTIONS = [
    checklist.section,
    connectors.section,
    sources.section,
    accounts.section,
    teams.section,
    terms.section,
    delivery.section,
    message_templates.section,
    lti.section,
    status.section,
    rejected.section,
    privacy.section,
]
