from fastfeat.corpus.report import ExtractionReport as ExtractionReport
