# From the root of a clone:
#
#   docker build -f launch/Dockerfile --build-arg EXTRAS=cuda -t hlgen .
#
# The `cuda` and `cuda12` extras bring CUDA's libraries, so the host needs only NVIDIA's driver.
# The Python version is the one in .python-version.
FROM python:3.14-slim-trixie

RUN apt-get update \
    && apt-get install -y --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/*

# Such as cuda, cuda12, tpu or cuda,ner, or nothing.
ARG EXTRAS=cuda
COPY . /opt/hlgen
RUN pip install --no-cache-dir --constraint /opt/hlgen/constraints.txt "/opt/hlgen${EXTRAS:+[$EXTRAS]}" \
    && case ",$EXTRAS," in *,ner,* | *,all,*) python -m spacy download en_core_web_sm ;; esac \
    && useradd --create-home --uid 1000 hlgen

# Any user may be given with --user, so the caches are not in a home directory. GKE mounts NVIDIA's
# driver under /usr/local/nvidia.
ENV HLGEN_CACHE_DIR=/tmp/hlgen \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PYTHONUNBUFFERED=1
USER 1000
WORKDIR /home/hlgen

# PID 1 ignores a signal that it has no handler for, and hlgen has none for SIGTERM until it trains.
# So tini is PID 1, and passes signals on.
ENTRYPOINT ["tini", "--", "hlgen"]
CMD ["--help"]
