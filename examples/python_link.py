"""A digital link in plain Python: the blocks are torch modules, and the training loop is yours."""

import torch

from linksim import Batch, blocks

torch.manual_seed(0)
source = blocks.Dataset("digits")
encoder = blocks.Encoder(shape=[16, 32])
quantizer = blocks.VectorQuantizer(size=16)
modulator = blocks.QAM(order=16)
demodulator = blocks.Demodulator(of=modulator)
lookup = blocks.CodebookLookup(of=quantizer)
classifier = blocks.Classifier(of=source)
link = torch.nn.ModuleList([source, encoder, quantizer, modulator, demodulator, lookup, classifier])


def transmit(images, snr_db):
    sent = quantizer(encoder(images))
    received = demodulator(blocks.AWGN(snr_db)(modulator(sent)))
    return classifier(lookup(received)), (sent.values != received.values).float().mean()


transmit(source(2).image, 8)  # Blocks size their layers at the first call, so this precedes the optimiser.
optimizer = torch.optim.Adam(link.parameters(), lr=2e-3)
for step in range(300):
    images, labels = source(Batch(size=128, start=128 * step))
    logits, _ = transmit(images, snr_db=8)
    optimizer.zero_grad()
    blocks.CrossEntropy()(logits, labels).value.backward()
    optimizer.step()

link.eval()
with torch.no_grad():
    # Codewords are used unevenly, so the scale for unit power is measured, on images that the test does not use.
    held_out = source(Batch(source.examples("validation"), "validation")).image
    modulator.calibrate([[quantizer(encoder(held_out))]])
    images, labels = source(Batch(source.examples("test"), "test"))
    for snr_db in (0, 6, 12):
        logits, ser = transmit(images, snr_db)
        accuracy = blocks.Accuracy()(logits, labels).values.float().mean()
        print(f"{snr_db:2} dB  accuracy {accuracy:.3f}  SER {ser:.3f}")
