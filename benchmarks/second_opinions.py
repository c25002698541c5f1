"""What wrong labels in a hold-out cost, and what second opinions win back.

python -m benchmarks.second_opinions --data FOLDER

Simulated reviewers each give another class, drawn evenly, to 2% of the rows. So does the one who
rules on a tie. Each level has the share accepted, and in brackets the share of that which is truly
wrong.
"""

import numpy as np

import demur
from benchmarks.real_scores import data_folder, splits
from demur.answers.votes import Answer, Votes

NAME, NOISE, SPLITS = "news20", 0.02, 100
LEVELS = 0.02, 0.03, 0.05
PROTOCOLS = {
    "true labels": (0, False),
    "one answer": (NOISE, False),
    "second opinions": (NOISE, True),
}


def labelled(scores, truth, noise, doubts, random):
    """Return the settled labels, and the answers that each row took on average."""
    classes, shape = scores.shape[1], (len(truth), 3)
    slips = (random.random(shape) < noise) * random.integers(1, classes, shape)
    labels, asked = [], 0
    for model, ready in zip(scores.argmax(axis=1), (truth[:, None] + slips) % classes, strict=True):
        answers = []
        while (label := Votes(answers).settled(model if doubts else None)) is None:
            turn = len(answers)
            answers.append(Answer(0, str(turn), ready[turn], is_ruling=turn == 2))
        labels.append(label)
        asked += len(answers)
    return np.array(labels), asked / len(truth)


def main():
    folder = data_folder(__doc__)
    print("| hold-out | its labels wrong | answers a row |", *(f"at {a:.0%} |" for a in LEVELS))
    print("|---" * (3 + len(LEVELS)) + "|")
    for name, (noise, doubts) in PROTOCOLS.items():
        random, runs = np.random.default_rng(0), []
        for scores, truth, batch, batch_truth in splits(folder, NAME, SPLITS):
            labels, cost = labelled(scores, truth, noise, doubts, random)
            selector, wrong = demur.Selector(scores, labels), batch.argmax(axis=1) != batch_truth
            runs.append([(labels != truth).mean(), cost])
            for alpha in LEVELS:
                accepted = selector.decide(batch, alpha=alpha).accepted
                runs[-1] += [accepted.mean(), (accepted & wrong).sum() / max(accepted.sum(), 1)]
        mistaken, cost, *shares = np.mean(runs, axis=0)
        cells = (f"{taken:.0%} ({error:.1%}) |" for taken, error in np.reshape(shares, (-1, 2)))
        print(f"| {name} | {mistaken:.2%} | {cost:.2f} |", *cells)


if __name__ == "__main__":
    main()
