"""A Keras model as the encoder of a shipped link. It needs the tensorflow extra.

Run this file, or use it as a plugin:
    linksim run wsdc_16qam_awgn --plugin examples/keras_model.py -s 'encoder={type: keras_encoder}'
"""

import keras
from keras import layers

import linksim


def encoder(filters: int = 16) -> keras.Model:
    """A small convolutional encoder. `keras.saving.load_model` would give a trained one."""
    hidden = [
        layers.Conv2D(filters, 3, activation="relu"),
        layers.BatchNormalization(momentum=0.9),
        layers.Dropout(0.1),
    ]
    return keras.Sequential([*hidden, layers.Flatten(), layers.Dense(16 * 8), layers.Reshape((16, 8))])


linksim.tensorflow_block("keras_encoder", encoder, takes=linksim.Image, gives=linksim.Features)

if __name__ == "__main__":
    print(linksim.run("wsdc_16qam_awgn", {"encoder": {"type": "keras_encoder"}, "train.steps": 100}))
