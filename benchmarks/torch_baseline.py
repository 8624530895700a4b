"""One training step of each paper's model, in optimized PyTorch: the baseline for speed.

It has the papers' sizes and the optimizations of an experienced PyTorch user: length buckets,
the library GRU, a wavefront spatial GRU, level-batched trees, sparse embedding gradients and a
fused optimizer. Its batch is built before timing starts, and token ids are random, since only
lengths decide the work.

    python -m benchmarks.torch_baseline slgen-int [--bf16] [--compile] [--device cuda]
"""

import argparse
import json
import time
from collections import defaultdict

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from benchmarks.exclusive import acquire_device
from benchmarks.workload import (
    BATCH_SIZE,
    HEADLINE_WORDS,
    PAIR_SOURCE_WORDS,
    PAIR_TITLE_WORDS,
    sample_sentence_lengths,
    sample_tree_parents,
    sample_word_ids,
)

PAD = -100
rng = np.random.default_rng(0)


def sample_ids(vocabulary_size, *shape):
    return torch.tensor(sample_word_ids(rng, vocabulary_size, shape))


def sample_targets(shapes, vocabulary_size):
    return pad_sequence(
        [sample_ids(vocabulary_size, example["headline"] + 1) for example in shapes], True, PAD
    )


class SLGen(nn.Module):
    UNITS = 2

    def __init__(self, shapes, interaction):
        super().__init__()
        self.interaction = interaction
        self.words = nn.Embedding(80_000, 300)
        self.positions = nn.Embedding(512, 200)
        self.forward_gru = nn.GRU(300, 300)
        self.backward_gru = nn.GRU(300, 300)
        self.bilinear = nn.Linear(800, 800)
        self.compress = nn.Linear(600, 1)
        self.gates = nn.Linear(3 * self.UNITS + 3, 7 * self.UNITS)
        self.candidate = nn.Linear(3 * self.UNITS + 3, self.UNITS)
        self.match = nn.Linear(self.UNITS, 1)
        self.gcn = nn.ModuleList(nn.Linear(size, 300) for size in (800, 300, 300))
        self.outputs = nn.Embedding(10_000, 300)
        self.decoder = nn.GRUCell(600, 300)
        self.logits = nn.Linear(300, 10_000)
        self.targets = sample_targets(shapes, 10_000)
        self.build_indices(shapes)

    def build_indices(self, shapes):
        """Group sentences by length, and sentence pairs by both lengths, so little is padded."""
        self.size = max(len(example["sentences"]) for example in shapes)
        self.mask = torch.tensor(
            [[i < len(example["sentences"]) for i in range(self.size)] for example in shapes]
        )
        self.wide = torch.rand(BATCH_SIZE, self.size, self.size)[: len(shapes)] * 0.1
        rows = np.array(
            [
                (doc, i, length, sum(example["sentences"][:i]))
                for doc, example in enumerate(shapes)
                for i, length in enumerate(example["sentences"])
            ]
        )
        self.width = max(sum(example["sentences"]) for example in shapes)
        self.groups = []
        for bucket in np.unique(-(-rows[:, 2] // 4)):
            doc, i, length, offset = rows[-(-rows[:, 2] // 4) == bucket].T
            step = np.arange(length.max())[:, None]
            valid_mask = step < length
            self.groups.append(
                [
                    torch.tensor(x)
                    for x in (
                        doc * self.size + i,
                        length - 1,
                        np.where(valid_mask, length - 1 - step, step),
                        valid_mask,
                        (doc * self.width + offset + step)[valid_mask],
                    )
                ]
                + [sample_ids(80_000, *valid_mask.shape)]
            )
        self.slots = torch.cat([g[0] for g in self.groups])
        self.word_slots = torch.cat([g[4] for g in self.groups])

        pairs = defaultdict(list)
        edges = np.array([4, 8, 12, 16, 24, 32, 48, 10_000])
        for doc in range(len(shapes)):
            document_rows = rows[rows[:, 0] == doc]
            for a, high in zip(document_rows, np.searchsorted(edges, document_rows[:, 2])):
                for b, wide in zip(document_rows, np.searchsorted(edges, document_rows[:, 2])):
                    pairs[high, wide].append((*a, *b[1:]))
        self.grids, cells = [], []
        for group in pairs.values():
            doc, i, height, top, j, width, left = np.array(group).T
            p = np.arange(height.max())[None, :, None]
            q = np.arange(height.max() + width.max() - 1)[:, None, None] - p
            row = doc * self.width + top + np.minimum(p, height - 1)
            column = left + np.clip(q, 0, width - 1)
            cells.append(torch.tensor(row * self.width + column))
            self.grids.append(
                [int(width.max())]
                + [
                    torch.tensor(x)
                    for x in (
                        row[0],
                        doc * self.width + column,
                        height + width - 2,
                        height - 1,
                        (doc * self.size + i) * self.size + j,
                    )
                ]
            )
        self.cell_shapes = [c.shape for c in cells]
        self.cells = torch.cat([c.flatten() for c in cells])

    def encode_sentences(self):
        embedded = self.words(torch.cat([g[5].flatten() for g in self.groups]))
        sentences, words = [], []
        parts = embedded.split([g[5].numel() for g in self.groups])
        for x, (_, last, flip, valid_mask, _, tokens) in zip(parts, self.groups):
            x = x.view(*tokens.shape, -1)
            lane = torch.arange(len(last))
            forward_states = self.forward_gru(x)[0]
            backward_states = self.backward_gru(x[flip, lane])[0]
            sentences.append(
                torch.cat([forward_states[last, lane], backward_states[last, lane]], -1)
            )
            if self.interaction:
                words.append(
                    torch.cat([forward_states, backward_states[flip, lane]], -1)[valid_mask]
                )
        return torch.cat(sentences), words

    def run_spatial_gru(self, words):
        docs, units = len(self.mask), self.UNITS
        states = words.new_zeros(docs * self.width, 600).index_copy(0, self.word_slots, words)
        unit = F.normalize(states, dim=-1).view(docs, self.width, 600)
        cosines = (
            (unit @ unit.mT)
            .flatten()[self.cells]
            .split([example.numel() for example in self.cell_shapes])
        )
        importance = self.compress(states)[:, 0]
        scores = []
        for cosine, shape, (width, row, column, step, lane, _) in zip(
            cosines, self.cell_shapes, self.grids
        ):
            height, count = row.shape
            inputs = torch.stack(
                [importance[row].expand(shape), importance[column], cosine.view(shape)], 1
            )
            last = before = inputs.new_zeros(units, height + 1, count)
            history = []
            for diagonal, x in enumerate(inputs.unbind()):
                low, high = max(0, diagonal - width + 1), min(height, diagonal + 1)
                neighbours = torch.cat(
                    [last[:, low + 1 : high + 1], last[:, low:high], before[:, low:high]]
                ).flatten(1)
                x = x[:, low:high].flatten(1)
                gates = torch.addmm(
                    self.gates.bias[:, None], self.gates.weight, torch.cat([neighbours, x])
                )
                reset, mix = gates.split([3 * units, 4 * units])
                candidate_state = torch.addmm(
                    self.candidate.bias[:, None],
                    self.candidate.weight,
                    torch.cat([reset.sigmoid() * neighbours, x]),
                ).tanh()
                state = (
                    mix.view(4, units, -1).softmax(0)
                    * torch.cat([neighbours, candidate_state]).view(4, units, -1)
                ).sum(0)
                before = last
                last = F.pad(state.view(units, -1, count), (0, 0, low + 1, height - high))
                history.append(last)
            scores.append(
                self.match(torch.stack(history)[step, :, lane + 1, torch.arange(count)])[:, 0]
            )
        scores = torch.cat(scores)
        slots = torch.cat([grid[-1] for grid in self.grids])
        return (
            scores.new_zeros(docs * self.size**2)
            .index_copy(0, slots, scores)
            .view(docs, self.size, -1)
        )

    def forward(self):
        docs = len(self.mask)
        sentences, words = self.encode_sentences()
        x = (
            sentences.new_zeros(docs * self.size, 600)
            .index_copy(0, self.slots, sentences)
            .view(docs, -1, 600)
        )
        x = torch.cat([x, self.positions.weight[: self.size].expand(docs, -1, -1)], -1)
        deep = (
            self.run_spatial_gru(torch.cat(words)) if self.interaction else self.bilinear(x) @ x.mT
        )
        loops = torch.eye(self.size)
        edges = (
            (deep + self.wide).relu() * (self.mask[:, None] & self.mask[:, :, None]) * (1 - loops)
        )
        edges = (edges + edges.mT) / 2
        degree = edges.sum(-1)
        scale = (degree + 1).rsqrt()
        edges = (edges + loops) * scale[:, None] * scale[:, :, None]
        for depth, layer in enumerate(self.gcn):
            x = edges @ layer(x.relu() if depth else x)

        def pool_sentences(scores):
            return (scores.masked_fill(~self.mask, -1e4).softmax(-1)[:, None] @ x)[:, 0]

        state = pool_sentences(degree)
        states = []
        for word in self.outputs(self.targets.clamp(min=0).roll(1, 1)).unbind(1):
            state = self.decoder(
                torch.cat([word, pool_sentences((x @ state[..., None])[..., 0])], -1), state
            )
            states.append(state)
        valid_mask = self.targets != PAD
        return F.cross_entropy(
            self.logits(torch.stack(states, 1)[valid_mask]), self.targets[valid_mask]
        )


class ABS(nn.Module):
    """ABS, or with `amr` its second phase: the Tree-LSTM trains and ABS is frozen."""

    def __init__(self, shapes, amr):
        super().__init__()
        self.amr = amr
        self.source = nn.Embedding(110_000, 200, sparse=True)
        self.context = nn.Embedding(69_000, 400, sparse=True)
        self.hidden = nn.Linear(1000, 400)
        self.query = nn.Linear(1000, 200)
        self.logits = nn.Linear(600, 69_000)
        self.tokens = pad_sequence(
            [sample_ids(110_000, sum(example["sentences"])) for example in shapes], True, PAD
        )
        self.targets = sample_targets(shapes, 69_000)
        if amr:
            self.requires_grad_(False)
            self.concepts = nn.Embedding(50_000, 200, sparse=True)
            self.roles = nn.Embedding(128, 50)
            self.labels = nn.Linear(250, 800)
            self.summed = nn.Linear(200, 600)
            self.forget = nn.Linear(200, 200)
            self.node_query = nn.Linear(1000, 200)
            self.node_logits = nn.Linear(200, 69_000)
            self.build_indices(shapes)

    def build_indices(self, shapes):
        """Order the nodes by depth, deepest first: a level's children are the level before."""
        self.size = max(len(example["parents"]) for example in shapes)
        self.node_mask = torch.tensor(
            [[i < len(example["parents"]) for i in range(self.size)] for example in shapes]
        )
        depth, parent, levels = {}, {}, defaultdict(list)
        for doc, example in enumerate(shapes):
            for node, parent_index in enumerate(example["parents"]):
                slot = doc * self.size + node
                parent[slot] = doc * self.size + parent_index
                depth[slot] = depth[parent[slot]] + 1 if parent_index >= 0 else 0
                levels[depth[slot]].append(slot)
        order = [levels[d] for d in reversed(range(len(levels)))]
        self.counts = [len(level) for level in order]
        self.slots = torch.tensor(sum(order, []))
        self.parents = [
            torch.tensor([level.index(parent[slot]) for slot in child_level], dtype=torch.long)
            for level, child_level in zip(order, [[]] + order)
        ]
        self.nodes = sample_ids(50_000, len(self.slots)), sample_ids(128, len(self.slots))

    def run_tree_lstm(self):
        labels = self.labels(
            torch.cat([self.concepts(self.nodes[0]), self.roles(self.nodes[1])], -1)
        )
        h = c = labels.new_zeros(0, 200)
        states = []
        for x, parents in zip(labels.split(self.counts), self.parents):
            zeros = x.new_zeros(len(x), 200)
            i, o, u = (x[:, :600] + self.summed(zeros.index_add(0, parents, h))).chunk(3, -1)
            retained_cells = (x[parents, 600:] + self.forget(h)).sigmoid() * c
            c = i.sigmoid() * u.tanh() + zeros.index_add(0, parents, retained_cells)
            h = o.sigmoid() * c.tanh()
            states.append(h)
        flat = h.new_zeros(self.node_mask.numel(), 200).index_copy(0, self.slots, torch.cat(states))
        return flat.view(-1, self.size, 200)

    def forward(self):
        def attend(query, keys, values, mask):
            return (query @ keys.mT).masked_fill(~mask[:, None], -1e4).softmax(-1) @ values

        mask, valid_mask = self.tokens != PAD, self.targets != PAD
        x = self.source(self.tokens.clamp(min=0)) * mask[..., None]
        window = self.context(F.pad(self.targets.clamp(min=0), (5, 0))[:, :-1].unfold(1, 5, 1))
        language, attention = (half.flatten(2) for half in window.chunk(2, -1))
        context = attend(self.query(attention), x, F.avg_pool1d(x.mT, 5, 1, 2).mT, mask)
        logits = self.logits(torch.cat([self.hidden(language).tanh(), context], -1)[valid_mask])
        if self.amr:
            nodes = self.run_tree_lstm()
            context = attend(self.node_query(attention), nodes, nodes, self.node_mask)
            logits = logits + self.node_logits(context[valid_mask])
        return F.cross_entropy(logits, self.targets[valid_mask])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["slgen-int", "slgen-rep", "abs", "abs-amr"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--bf16", action="store_true", help="autocast to bfloat16")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--steps", type=int, default=5)
    args = parser.parse_args()
    torch.set_default_device(args.device)
    torch.set_float32_matmul_precision("high" if args.device == "cuda" else "highest")
    torch.set_flush_denormal(True)
    is_slgen = args.model.startswith("slgen")
    shapes = [
        {"sentences": sample_sentence_lengths(rng), "headline": HEADLINE_WORDS}
        if is_slgen
        else {
            "sentences": [PAIR_SOURCE_WORDS],
            "headline": PAIR_TITLE_WORDS,
            "parents": sample_tree_parents(rng),
        }
        for _ in range(BATCH_SIZE)
    ]

    model = (
        SLGen(shapes, args.model == "slgen-int")
        if is_slgen
        else ABS(shapes, args.model == "abs-amr")
    )
    for parameter in model.parameters():
        nn.init.uniform_(parameter, -0.1, 0.1)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = (
        torch.optim.Adam(trained, 5e-4, fused=True) if is_slgen else torch.optim.SGD(trained, 0.05)
    )

    forward = torch.compile(model) if args.compile else model

    def run_step():
        with torch.autocast(args.device, torch.bfloat16, enabled=args.bf16):
            loss = forward()
        optimizer.zero_grad()
        loss.backward()
        if is_slgen:
            nn.utils.clip_grad_norm_(trained, 5.0)
        optimizer.step()
        return loss.detach()

    run_step().item()
    with acquire_device():
        if args.device != "cpu":
            run_step().item()
        # One read at the end, so that the host runs ahead of a GPU.
        start = time.perf_counter()
        losses = torch.stack([run_step() for _ in range(args.steps)]).tolist()
        speed = BATCH_SIZE * args.steps / (time.perf_counter() - start)
    print(json.dumps({"loss": losses[-1], "examples_per_second": speed}))


if __name__ == "__main__":
    main()
