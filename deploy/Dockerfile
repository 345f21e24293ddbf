# Build from the repository's root: docker build -f deploy/Dockerfile -t collective .
ARG BASE_IMAGE=docker.io/library/python:3.11.14-slim-bookworm

FROM ${BASE_IMAGE} AS base
# Kernels are cached per CPU model. Those built for "generic" load on every node.
ENV PATH=/opt/collective/bin:$PATH \
    NUMBA_CPU_NAME=generic
# The policy engine of the "peers" extra links to it.
RUN apt-get update && apt-get install --yes --no-install-recommends libatomic1 \
 && rm -rf /var/lib/apt/lists/*

FROM base AS build
# Optional parts of the package, such as "peers".
ARG EXTRAS=""
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
COPY . /source
RUN python3 -m venv /opt/collective \
 && pip install --no-cache-dir --constraint /source/requirements.lock \
      "/source${EXTRAS:+[$EXTRAS]}" \
 && pip uninstall --yes pip setuptools
# Nothing needs the libraries' tests, build tools, type stubs or debugging symbols, nor the
# bytecode of the parts that are never imported.
RUN cd /opt/collective/lib/python3*/site-packages \
 && rm -rf numba/tests numba/cuda/tests numpy/tests numpy/*/tests numpy/distutils numpy/f2py \
      /opt/collective/share \
 && find numba/cuda pygments/lexers -name '*.pyc' -delete \
 && find . -name '*.pyi' -delete \
 && find llvmlite uvloop cryptography nacl yaml xxhash -name '*.so' \
      -exec strip --strip-unneeded {} + \
 && python3 -c "import uvloop, cryptography.x509, nacl.signing, yaml._yaml, xxhash"
ENV NUMBA_CACHE_DIR=/opt/kernels
RUN collective compile && chmod -R a+rX /opt/kernels

FROM base
COPY --from=build /opt /opt
COPY deploy/entrypoint.sh /opt/entrypoint.sh
# /dev/shm is writable in a container even when its file system is read-only.
ENV NUMBA_CACHE_DIR=/dev/shm/kernels \
    COLLECTIVE_HTTP__HOST=0.0.0.0
USER 10001:10001
EXPOSE 8470
ENTRYPOINT ["/bin/sh", "/opt/entrypoint.sh"]
CMD ["--help"]
