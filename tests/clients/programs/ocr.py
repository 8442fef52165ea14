import cv2
import numpy as np
from common import SENTENCES, collect
from rapidocr_onnxruntime import RapidOCR


def results():
    engine = RapidOCR()
    for scale in (0.7, 0.8, 0.9):
        page = np.full((400, 900, 3), 255, np.uint8)
        for line, text in enumerate(SENTENCES):
            cv2.putText(page, text, (20, 80 + 100 * line), cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), 2, cv2.LINE_AA)
        boxes, texts, scores = zip(*engine(page)[0], strict=True)
        assert len(texts) >= len(SENTENCES)
        yield from (boxes, texts, scores)


collect(results())
