"""Reads a page as a person would."""

import html
import re


def words_of(page):
    text = re.sub(r"<[^>]+>", " ", page.partition("</head>")[2])
    return " ".join(html.unescape(text).split())
