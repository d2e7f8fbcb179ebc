"""One fine-tune, and inference. Needs torch, transformers and numpy only; `job` and `tokens` load without torch."""
