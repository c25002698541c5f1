"""Train a small JAX network on handwritten digits, and give it decisions and sets.

python examples/jax_model.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.datasets import load_digits

import demur

images, digits = load_digits(return_X_y=True)
order = np.random.default_rng(0).permutation(len(digits))
training, holdout, batch = np.split(order, [300, 1000])
pixels = jnp.asarray(images / 16)


def logits(weights, rows):
    return jax.nn.relu(pixels[rows] @ weights[0]) @ weights[1]


@jax.jit
def descend(weights):
    def loss(weights):
        chances = jax.nn.log_softmax(logits(weights, training))
        return -chances[jnp.arange(len(training)), digits[training]].mean()

    return jax.tree.map(lambda now, slope: now - 0.3 * slope, weights, jax.grad(loss)(weights))


first, second = jax.random.split(jax.random.key(0))
weights = jax.random.normal(first, (64, 32)) / 8, jax.random.normal(second, (32, 10)) / 6
for _ in range(300):
    weights = descend(weights)

# JAX arrays go in as they are.
held, new = logits(weights, holdout), logits(weights, batch)
decisions = demur.Selector(held, digits[holdout], logits=True).decide(new, alpha=0.02)
wrong = demur.metrics.false_decision_proportion(digits[batch], decisions)
print(f"{decisions}\n\nWrong among the accepted: {wrong:.1%}\n")

sets = demur.SetPredictor(held, digits[holdout], logits=True).predict(new, alpha=0.02)
print(f"{sets}\n\nSets that hold the true label: {demur.metrics.coverage(digits[batch], sets):.1%}")
