"""Reading the dashboard's pages as a visitor does."""

import csv
import html
import io
import re


def links_in(page):
    return {html.unescape(each).split("#")[0] for each in re.findall(r'href="(/[^"]*)"', page)}


def text_of(client, address, **query):
    return html.unescape(client.get(address, params=query or None).raise_for_status().text)


def section(page, name):
    return re.search(rf'<section class="card" id="{name}">.*?</section>', page, re.DOTALL)[0]


def chart_titles(page):
    """Each chart's title, with its metric and unit."""
    return re.findall(r"<figcaption><span><b>(.*?)</b> <small>(.*?)</small>", page)


def findings_csv(client, **query):
    response = client.get("/monitors/shop/findings.csv", params=query).raise_for_status()
    return list(csv.DictReader(io.StringIO(response.text)))
