"""`transformers.Trainer` as its expert would set it up."""

import numpy as np
import torch
import transformers

from perspray.training.device import find_device
from perspray.training.loss import focal_loss
from perspray.training.probabilities import softmax


def trainer_for(
    model, rows, folder, tuned=True, callbacks=(), loss=None, multiple=1, **settings
) -> transformers.Trainer:
    """Tuned: bf16 where the hardware has it, batches grouped by length, fused AdamW, and no logs or checkpoints.

    It avoids cuDNN's attention, which plans anew for each length. Batches are padded to a `multiple` of tokens.
    """
    device = find_device()
    torch.backends.cuda.enable_cudnn_sdp(not tuned)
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
        length = -(-max(len(row["input_ids"]) for row in batch) // multiple) * multiple

        def padded(column, fill):
            table = np.full((len(batch), length), fill, np.int64)
            for line, row in zip(table, batch, strict=True):
                line[: len(row[column])] = row[column]
            return torch.from_numpy(table)

        ids = padded("input_ids", model.config.pad_token_id)
        inputs = {"input_ids": ids, "attention_mask": (ids != model.config.pad_token_id).long()}
        if getattr(model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = padded("token_type_ids", 0)
        return inputs | {"labels": torch.tensor([row["labels"] for row in batch])}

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


def rows_with_shares(tokens, targets) -> list[dict]:
    """Each row's labels are its shares of votes, times its weight."""
    mass = targets.shares[:, 0] * targets.weights / targets.weights.mean()
    return as_rows(tokens.take(targets.rows), mass.tolist())


def shares_loss(gamma: float):
    return lambda outputs, mass, num_items_in_batch=None: focal_loss(outputs.logits.float(), mass, gamma).mean()


def validation_logits(trainer, rows) -> np.ndarray:
    """In batches of like length."""
    order = np.argsort([len(row["input_ids"]) for row in rows])
    strategy, trainer.args.train_sampling_strategy = trainer.args.train_sampling_strategy, "sequential"
    logits = trainer.predict([rows[index] for index in order]).predictions[np.argsort(order)]
    trainer.args.train_sampling_strategy = strategy
    return logits


def calibrated_score(members_logits, scorer) -> float:
    """The members' mean, calibrated and scored as perspray does."""
    # Imported here, since `benchmarks.finetune` runs with torch and transformers alone.
    from perspray.ensembles.ensemble import fit_mean
    from perspray.ensembles.metrics import Scorer

    observed, goal = scorer.observed, scorer.goal
    predictions = fit_mean("mean", softmax(np.stack(members_logits)), observed, goal)[1]
    return float(Scorer(predictions, observed, goal).score(goal.metric, np.ones((1, observed.items)))[0])
