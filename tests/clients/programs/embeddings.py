from common import MATERIAL, SENTENCES, collect
from fastembed import TextEmbedding

model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=str(MATERIAL / "minilm"))
collect(model.embed([" ".join((SENTENCES * 3)[: 1 + i % 9]) for i in range(128)], batch_size=16))
