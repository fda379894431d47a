FROM python:3.13-slim AS build
RUN python -m venv /opt/nearfold
ENV PATH=/opt/nearfold/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt ./
RUN pip install --no-deps --constraint constraints.txt --extra-index-url https://download.pytorch.org/whl/cpu torch
COPY pyproject.toml kernel_build.py README.md LICENSE ./
COPY indexer indexer
COPY migrations migrations
COPY retrieval retrieval
COPY server server
RUN pip install --constraint constraints.txt ".[opensearch,postgres]"

FROM python:3.13-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends libarchive-tools tesseract-ocr \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --create-home nearfold
COPY --from=build /opt/nearfold /opt/nearfold
COPY docker/serve.sh docker/health.py /opt/nearfold/
ENV PATH=/opt/nearfold/bin:$PATH NEARFOLD_DATA=/data/library
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=5m CMD ["python", "/opt/nearfold/health.py", "8000"]
CMD ["sh", "/opt/nearfold/serve.sh"]
