"""The baseline of gpu.py: the same Transformer in PyTorch, with the standard optimizations.

Training uses packed rows, bfloat16 autocast, fused attention, `torch.compile` and fused AdamW.
Decoding uses bfloat16 weights, a static KV cache, and one CUDA graph for the whole search.
"""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from morphnmt.input_pipeline.packing import Batch
from morphnmt.models.config import TransformerConfig


class Attention(nn.Module):
    """Multi-head attention. The caller applies `norm` to the input."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.head_count = config.heads
        self.norm = nn.RMSNorm(config.width)
        self.query = nn.Linear(config.width, config.width, bias=False)
        self.key_value = nn.Linear(config.width, 2 * config.width, bias=False)
        self.output = nn.Linear(config.width, config.width, bias=False)

    def project_keys_values(self, x: Tensor) -> Tensor:
        """Returns the stacked keys and values, [2, batch, heads, length, head width]."""
        return self.key_value(x).unflatten(-1, (2, self.head_count, -1)).permute(2, 0, 3, 1, 4)

    def forward(self, x: Tensor, keys_values: Tensor, mask: Tensor | None) -> Tensor:
        """Returns the projected attention of the queries of `x` over `keys_values`."""
        queries = self.query(x).unflatten(-1, (self.head_count, -1)).transpose(1, 2)
        keys, values = keys_values[0], keys_values[1]
        context = functional.scaled_dot_product_attention(queries, keys, values, mask)
        return self.output(context.transpose(1, 2).flatten(2))


class Layer(nn.Module):
    """A pre-norm encoder layer or, with cross-attention, a decoder layer."""

    def __init__(self, config: TransformerConfig, is_decoder: bool) -> None:
        super().__init__()
        self.self_attention = Attention(config)
        self.cross_attention = Attention(config) if is_decoder else None
        self.feed_forward = nn.Sequential(
            nn.RMSNorm(config.width),
            nn.Linear(config.width, config.feed_forward, bias=False),
            nn.ReLU(),
            nn.Linear(config.feed_forward, config.width, bias=False),
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self,
        x: Tensor,
        self_mask: Tensor | None,
        encoded: Tensor | None = None,
        cross_mask: Tensor | None = None,
    ) -> Tensor:
        """Returns the layer's output for all positions of `x`."""
        normalized = self.self_attention.norm(x)
        keys_values = self.self_attention.project_keys_values(normalized)
        x = x + self.dropout(self.self_attention(normalized, keys_values, self_mask))
        if attention := self.cross_attention:
            keys_values = attention.project_keys_values(encoded)
            x = x + self.dropout(attention(attention.norm(x), keys_values, cross_mask))
        return x + self.dropout(self.feed_forward(x))


class Transformer(nn.Module):
    """An encoder-decoder with sinusoidal positions and one tied embedding matrix."""

    def __init__(self, config: TransformerConfig, vocab_size: int) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Parameter(torch.randn(vocab_size, config.width) * config.width**-0.5)
        angles = torch.arange(256)[:, None] * 1e4 ** -torch.linspace(0, 1, config.width // 2)
        self.sinusoids = nn.Buffer(torch.cat([angles.sin(), angles.cos()], 1))
        self.encoder = nn.ModuleList(Layer(config, False) for _ in range(config.encoder_layers))
        self.decoder = nn.ModuleList(Layer(config, True) for _ in range(config.decoder_layers))
        self.encoder_norm, self.decoder_norm = nn.RMSNorm(config.width), nn.RMSNorm(config.width)

    def embed_tokens(self, ids: Tensor, positions: Tensor) -> Tensor:
        """Returns the scaled embeddings of `ids` plus their positional encodings."""
        x = functional.embedding(ids, self.embedding) * self.config.width**0.5
        return functional.dropout(x + self.sinusoids[positions], self.config.dropout, self.training)

    def encode(self, ids: Tensor, positions: Tensor, mask: Tensor | None) -> Tensor:
        """Returns the encoder's output for the source `ids`."""
        x = self.embed_tokens(ids, positions)
        for layer in self.encoder:
            x = layer(x, mask)
        return self.encoder_norm(x)

    def forward(self, source: Tensor, target: Tensor, label_smoothing: float) -> Tensor:
        """Returns the mean cross-entropy. Each input stacks ids, segment ids and positions."""

        def create_segment_mask(queries: Tensor, keys: Tensor) -> Tensor:
            return queries[1][:, None, :, None] == keys[1][:, None, None, :]

        encoded = self.encode(source[0], source[2], create_segment_mask(source, source))
        x = self.embed_tokens(target[0].roll(1, 1) * (target[2] > 0), target[2])
        causal_mask = create_segment_mask(target, target).tril()
        cross_mask = create_segment_mask(target, source)
        for layer in self.decoder:
            x = layer(x, causal_mask, encoded, cross_mask)
        logits = self.decoder_norm(x).flatten(0, 1) @ self.embedding.T
        return functional.cross_entropy(
            logits, target[0].flatten(), ignore_index=0, label_smoothing=label_smoothing
        )


def create_train_step(model: Transformer, label_smoothing: float) -> Callable[[Batch], None]:
    """Returns a function that applies one AdamW update to `model`."""
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    compiled_model = torch.compile(model)

    def train_step(batch: Batch) -> None:
        inputs = torch.from_numpy(np.array(batch, np.int64)).pin_memory().cuda(non_blocking=True)
        with torch.autocast("cuda", torch.bfloat16):
            loss = compiled_model(inputs[0], inputs[1], label_smoothing)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return train_step


class BeamSearch:
    """Beam search for exactly `length` steps, so it does not track finished hypotheses."""

    def __init__(self, model: Transformer, batch_size: int, beam_size: int, length: int) -> None:
        self._model = copy.deepcopy(model).bfloat16().eval().requires_grad_(False)
        self._beam_size = beam_size
        self._sources = torch.zeros(batch_size, length, dtype=torch.long, device="cuda")
        self._apply_decoder_layer = torch.compile(_apply_decoder_layer)
        self._select_candidates = torch.compile(_select_candidates)
        self._run_search()  # compiles before the graph is captured
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._best_tokens = self._run_search()

    def __call__(self, sources: np.ndarray) -> np.ndarray:
        """Returns the best hypothesis for each source, [batch, length]."""
        self._sources.copy_(torch.from_numpy(sources))
        self._graph.replay()
        return self._best_tokens.cpu().numpy()

    def _run_search(self) -> Tensor:
        model, beam_size, (batch_size, length) = self._model, self._beam_size, self._sources.shape
        positions, config = torch.arange(length, device="cuda"), model.config
        encoded = model.encode(self._sources, positions, None)
        cross_caches = [x.cross_attention.project_keys_values(encoded) for x in model.decoder]
        shape = 2, batch_size * beam_size, config.heads, length, config.width // config.heads
        self_caches = [encoded.new_zeros(shape) for _ in cross_caches]
        tokens = self._sources.new_zeros(batch_size, beam_size, length)
        scores = torch.where(positions[:beam_size] == 0, 0.0, -torch.inf).repeat(batch_size, 1)
        parents = torch.arange(batch_size * beam_size, device="cuda")
        for step in range(length):
            position = positions[step : step + 1].clone()
            x = model.embed_tokens(tokens[:, :, step - 1], position)
            for index, layer in enumerate(model.decoder):
                x, self_caches[index] = self._apply_decoder_layer(
                    layer, x, self_caches[index], parents, cross_caches[index], position
                )
            tokens, scores, parents = self._select_candidates(model, x, tokens, scores, position)
        return tokens[:, 0]


def _apply_decoder_layer(
    layer: Layer, x: Tensor, cache: Tensor, parents: Tensor, cross_cache: Tensor, position: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the output at `position`, and `cache` reordered by `parents` and updated there."""
    assert layer.cross_attention
    normalized = layer.self_attention.norm(x).flatten(0, 1)[:, None]
    indices = torch.arange(cache.shape[3], device=x.device)
    keys_values = layer.self_attention.project_keys_values(normalized)
    cache = torch.where((indices == position)[:, None], keys_values, cache[:, parents])
    x = x + layer.self_attention(normalized, cache, (indices <= position)[None]).view_as(x)
    x = x + layer.cross_attention(layer.cross_attention.norm(x), cross_cache, None)
    return x + layer.feed_forward(x), cache


def _select_candidates(
    model: Transformer, x: Tensor, tokens: Tensor, scores: Tensor, position: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the tokens, scores and flat parent indices of the top-k extended hypotheses."""
    (batch_size, beam_size, length), vocab_size = tokens.shape, len(model.embedding)
    log_probabilities = (model.decoder_norm(x) @ model.embedding.T).float().log_softmax(-1)
    scores, top_indices = (log_probabilities + scores[..., None]).flatten(1).topk(beam_size)
    beam_offsets = beam_size * torch.arange(batch_size, device=x.device)[:, None]
    parents = (beam_offsets + top_indices // vocab_size).flatten()
    prefixes = tokens.flatten(0, 1)[parents].view_as(tokens)
    is_current = torch.arange(length, device=x.device) == position
    return torch.where(is_current, top_indices[..., None] % vocab_size, prefixes), scores, parents
