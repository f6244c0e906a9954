"""LTI 1.3: earlybell as a tool that Moodle and Canvas open. docs/lti.md describes it."""
