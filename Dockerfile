FROM python:3.11-slim

WORKDIR /opt/restock
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY scripts/install scripts/
COPY migrations migrations
COPY app app
RUN --mount=type=cache,target=/root/.cache/pip scripts/install

RUN useradd --create-home --uid 1000 restock
USER restock
WORKDIR /home/restock
ENV PATH=/opt/restock/.venv/bin:$PATH

EXPOSE 8000
ENTRYPOINT ["restock"]
CMD ["serve", "--host", "0.0.0.0"]
