"""Takes hum and noise out of a signal, and blurs an image, in the frequency domain."""

import anymetal as np

rng = np.random.default_rng(0)
rate, n = 1000, 1500
t = np.arange(n, dtype=np.float32) / rate
clean = np.sin(2 * np.pi * 6 * t) + 0.5 * np.cos(2 * np.pi * 14 * t)
noisy = clean + 0.8 * np.sin(2 * np.pi * 50 * t) + 0.3 * rng.standard_normal(n, dtype=np.float32)

frequencies = np.fft.rfftfreq(n, d=1 / rate)
power = np.abs(np.fft.rfft(noisy * np.hanning(n))) ** 2
strongest = frequencies[np.argmax(power)]

spectrum = np.fft.rfft(noisy)
spectrum[frequencies > 20] = 0
filtered = np.fft.irfft(spectrum, n)
averaged = np.convolve(noisy, np.ones(20) / 20, mode="same")
gain = 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((filtered - clean) ** 2))
print(f"strongest at {strongest:.1f} Hz, and the error falls by {gain:.1f} dB")

image = np.zeros((48, 60), dtype=np.float32)
image[12:36, 20:40] = 1
rows, columns = np.ogrid[-24:24, -30:30]
transfer = np.fft.ifftshift(np.exp(-(rows**2 + columns**2) / 50))
blurred = np.fft.ifft2(np.fft.fft2(image) * transfer).real
print(f"the blurred image adds up to {blurred.sum():.1f}")
