"""The sections of the set-up pages, in the order of their tabs and of the checklist."""

from earlybell.web.setup import checklist, message_templates

SECTIONS = [
    checklist.section,
    message_templates.section,
]
