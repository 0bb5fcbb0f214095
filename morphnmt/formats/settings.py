"""Schemas of the settings that manifests store and that cache keys cover.

Each mirrors the settings dataclass of the same name, which documents the fields and validates
their ranges. A new field needs an entry in `migrations.ADDED_SETTINGS`.
"""

from morphnmt.formats.records import Record


class TextRecord(Record, frozen=True):
    representation: str
    tokenizer: str
    truecase: bool
    vocab_size: int | None
    aggressive_suffixes: bool
    short_compound_parts: bool
    analyzers: list[str]
    full_tags: bool


class LimitsRecord(Record, frozen=True):
    max_tokens: int
    max_subwords: int | None
    max_characters: int | None


class CleaningRecord(Record, frozen=True):
    duplicate: bool
    misaligned: bool
    in_dev: bool
    untranslated: bool
    length_ratio: float | None
    wrong_language: bool
    mismatched_numbers: bool


class ShardingRecord(Record, frozen=True):
    pairs_per_shard: int
    seed: int


class BatchingRecord(Record, frozen=True):
    tokens: int
    sentences: int | None
    row_length: int | None
    sample_subwords: bool
    sampling_candidates: int
    sampling_alpha: float
    hint_fraction: float


class RecipeRecord(Record, frozen=True):
    epochs: float
    optimizer: str
    learning_rate: float
    warmup_steps: int
    decay_fraction: float
    decay_patience: int | None
    decay_factor: float
    stop_patience: int | None
    adam_b2: float
    weight_decay: float
    embedding_decay: float
    composed_embeddings: bool
    aligned_embeddings: bool
    sampled_softmax: bool
    clip_norm: float | None
    label_smoothing: float
    consistency: float
    accumulation: int | None
    precision: str
    validate_every: int
    validation_beam_size: int
    best_by: str
    keep_checkpoints: int
    log_every: int
    seed: int
    right_to_left: bool


class TransformerRecord(Record, frozen=True, tag_field="model", tag="transformer"):
    encoder_layers: int
    decoder_layers: int
    width: int
    feed_forward: int
    heads: int
    dropout: float
    attention_dropout: float
    activation_dropout: float
    tying: str
    rotary: bool


class GruRecord(Record, frozen=True, tag_field="model", tag="gru"):
    embedding: int
    hidden: int
    attention: int | None
    embedding_dropout: float
    hidden_dropout: float
    source_dropout: float
    target_dropout: float
    tying: str


ModelConfigRecord = TransformerRecord | GruRecord
