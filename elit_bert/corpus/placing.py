"""Fit the sentences that a segmenter found in a paragraph to what is known of the paragraph."""

from elit_bert.corpus.paragraphs import Paragraph
from elit_bert.corpus.provenance import new_document_comment, provenance_comments
from elit_bert.corpus.sentence import Sentence


def place_sentences(sentences: list[Sentence], paragraph: Paragraph) -> list[Sentence]:
    for count, sentence in enumerate(sentences, start=1):
        sentence.number, sentence.document = (paragraph.number, count), paragraph.document
        if paragraph.document is not None and paragraph.opens_document and count == 1:
            sentence.comments.insert(0, new_document_comment(paragraph.document))
        if paragraph.is_in_record:
            sentence.line = paragraph.line
            sentence.comments += provenance_comments(sentence)
    return sentences
