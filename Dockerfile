ARG BASE=python:3.11-slim

FROM $BASE AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY requirements/runtime.txt .
RUN python -m venv /opt/resight && /opt/resight/bin/pip install --no-compile -r runtime.txt
COPY . .
RUN /opt/resight/bin/pip install --no-compile --no-deps .

# Serving needs no installer, no library's tests or sample data, and no C interface.
WORKDIR /opt/resight/lib/python3.11/site-packages
RUN /opt/resight/bin/pip uninstall --yes --quiet pip setuptools \
    && find . -type d \( -name tests -o -name __pycache__ \) -prune -exec rm -r {} + \
    && rm -rf cv2/data/*.xml matplotlib/mpl-data/sample_data onnxruntime/capi/libonnxruntime.so* \
        onnxruntime/quantization onnxruntime/tools onnxruntime/transformers

FROM $BASE
RUN groupadd --gid 10001 resight && useradd --uid 10001 --gid resight --create-home resight \
    && install -d -o resight -g resight /data /var/cache/resight
COPY --from=build /opt/resight /opt/resight
ENV PATH=/opt/resight/bin:$PATH NUMBA_CACHE_DIR=/var/cache/resight PYTHONUNBUFFERED=1
ENV PYTHONPYCACHEPREFIX=/var/cache/resight/python HF_HOME=/var/cache/resight/hub
ENV RESIGHT_DATA=/data RESIGHT_HOST=0.0.0.0 RESIGHT_FIRST_KEY_FILE=/data/first.key
USER 10001
WORKDIR /home/resight

# Compile the pixel loops, and the modules that serving imports, as the user who will run them.
# Numba keys its cache by processor: on another kind, the first start compiles the loops again.
RUN python -c "import app.api.main, app.cli, uvicorn; from models.bundle import STARTER, Bundle; \
from offline.datasets.drawn import draw_person; \
Bundle.load(STARTER).embed([draw_person(0)], [None])"

# A server downloads nothing, so its console's detector comes with the image, if that can be had.
RUN python -c "from app.cli.client_options import open_detector; open_detector(None, None)" \
    || echo "The image has no detector. Build it again, or name a file in RESIGHT_DETECTOR_FILE."

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as http; c = http.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["resight", "serve"]
