"""LTI 1.3: earlybell as a tool that Moodle and Canvas open. docs/reference/lti.md describes it."""
