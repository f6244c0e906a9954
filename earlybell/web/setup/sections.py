"""The sections of the set-up pages, in the order of their tabs and of the checklist."""

from earlybell.web.setup import checklist, connectors, message_templates

SECTIONS = [
    checklist.section,
    connectors.section,
    message_templates.section,
]
