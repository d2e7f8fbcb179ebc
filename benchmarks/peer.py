"""`transformers.Trainer` as its expert would set it up."""

import torch
import transformers

from perspray.training.device import find_device


def trainer_for(model, rows, folder, tuned=True, callbacks=(), loss=None, **settings) -> transformers.Trainer:
    """Tuned: bf16 where the hardware has it, batches grouped by length, fused AdamW, and no logs or checkpoints."""
    device = find_device()
    defaults = {
        "use_cpu": device.kind == "cpu",
        "bf16": tuned and device.precision == "bf16",
        "optim": "adamw_torch_fused" if tuned else "adamw_torch",
        "train_sampling_strategy": "group_by_length",
        "logging_strategy": "no",
        "logging_nan_inf_filter": False,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }

    def collate(batch):
        ids = [torch.as_tensor(row["input_ids"], dtype=torch.long) for row in batch]
        pad = torch.nn.utils.rnn.pad_sequence
        return {
            "input_ids": pad(ids, batch_first=True, padding_value=model.config.pad_token_id),
            "attention_mask": pad([(each != model.config.pad_token_id).long() for each in ids], batch_first=True),
            "labels": torch.tensor([row["labels"] for row in batch]),
        } | (
            {"token_type_ids": pad([torch.as_tensor(row["token_type_ids"]).long() for row in batch], batch_first=True)}
            if getattr(model.config, "type_vocab_size", 0) > 1
            else {}
        )

    arguments = transformers.TrainingArguments(folder, **defaults | settings)
    trainer = transformers.Trainer(model, arguments, collate, rows, callbacks=list(callbacks), compute_loss_func=loss)
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def as_rows(tokens, labels) -> list[dict]:
    spans = zip(tokens.starts, tokens.starts + tokens.lengths, strict=True)
    return [
        {
            "input_ids": tokens.ids[start:end].tolist(),
            "token_type_ids": tokens.types[start:end].tolist(),
            "labels": label,
        }
        for (start, end), label in zip(spans, labels, strict=True)
    ]
