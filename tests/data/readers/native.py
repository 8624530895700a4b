"""Builders of test files in the native formats of NYT and Reuters-21578."""

import io
import tarfile
from xml.sax.saxutils import escape


def create_tgz(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def create_nitf(article):
    paragraphs = [f"<p>{escape(paragraph)}</p>" for paragraph in article.text.split("\n\n")]
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE nitf SYSTEM "nitf-3-3.dtd">
<nitf><head><title>Not this</title><docdata><doc-id id-string="{article.id}"/></docdata></head>
<body><body.head><hedline><hl1>{escape(article.headline)}</hl1><hl2>Nor this</hl2></hedline>
<abstract><p>An abstract.</p></abstract></body.head>
<body.content><block class="lead_paragraph">{paragraphs[0]}</block>
<block class="full_text">{"".join(paragraphs)}</block></body.content></body></nitf>""".encode()


def create_reuters_sgml(articles):
    stories = (
        f'<REUTERS TOPICS="NO" NEWID="{article.id}">\n<TEXT>&#2;\n'
        f"<TITLE>{article.headline.upper()}</TITLE>\n"
        f"<DATELINE>    OSLO, May 1 - </DATELINE>"
        f"<BODY>{article.text}\n Reuter\n&#3;</BODY></TEXT>\n</REUTERS>\n"
        for article in articles
    )
    return ('<!DOCTYPE lewis SYSTEM "lewis.dtd">\n' + "".join(stories)).encode("latin-1")
