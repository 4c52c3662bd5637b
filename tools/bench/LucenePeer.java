import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.LowerCaseFilter;
import org.apache.lucene.analysis.Tokenizer;
import org.apache.lucene.analysis.util.CharTokenizer;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.queryparser.classic.QueryParser;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.search.TopScoreDocCollector;
import org.apache.lucene.store.MMapDirectory;

/**
 * Lucene's side of search.py. `build INDEX TEXTS THREADS` prints the seconds that indexing took,
 * and on one thread leaves one segment. `search INDEX QUERIES SECONDS` prints what bench_search does.
 */
public class LucenePeer {
  static final String FIELD = "text";
  static final double JIT_SECONDS = 4;

  interface Job {
    void run(int query) throws IOException;
  }

  /** Splits as Quire does. */
  static Analyzer analyzer() {
    return new Analyzer() {
      @Override
      protected TokenStreamComponents createComponents(String field) {
        Tokenizer words = CharTokenizer.fromTokenCharPredicate(Character::isLetterOrDigit);
        return new TokenStreamComponents(words, new LowerCaseFilter(words));
      }
    };
  }

  static void add(IndexWriter writer, List<String> texts) {
    Field field = new TextField(FIELD, "", Field.Store.YES);
    List<Field> document = List.of(field);
    try {
      for (String text : texts) {
        field.setStringValue(text);
        writer.addDocument(document);
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  static void build(Path index, Path input, int threads) throws IOException {
    List<String> texts = Arrays.asList(Files.readString(input).split("\0"));
    IndexWriterConfig config =
        new IndexWriterConfig(analyzer())
            .setOpenMode(IndexWriterConfig.OpenMode.CREATE)
            .setRAMBufferSizeMB(512)
            .setUseCompoundFile(false);
    long start = System.nanoTime();
    try (IndexWriter writer = new IndexWriter(new MMapDirectory(index), config)) {
      int share = texts.size() / threads + 1;
      IntStream.range(0, threads)
          .parallel()
          .forEach(i -> add(writer, texts.subList(i * share, Math.min(texts.size(), (i + 1) * share))));
      writer.commit();
      System.out.println((System.nanoTime() - start) / 1e9);
      if (threads == 1) writer.forceMerge(1);
    }
  }

  static long[] bestTimes(int queries, double seconds, Job job) throws IOException {
    long[] best = new long[queries];
    Arrays.fill(best, Long.MAX_VALUE);
    long deadline = System.nanoTime() + (long) (seconds * 1e9);
    for (int round = 0; round < 2 || System.nanoTime() < deadline; round++) {
      for (int i = 0; i < queries; i++) {
        long start = System.nanoTime();
        job.run(i);
        best[i] = Math.min(best[i], System.nanoTime() - start);
      }
    }
    return best;
  }

  /** Prunes from the tenth hit on, and not from the thousandth as `search(query, 10)` does. */
  static ScoreDoc[] top(IndexSearcher searcher, Query query) throws IOException {
    TopScoreDocCollector collector = TopScoreDocCollector.create(10, 10);
    searcher.search(query, collector);
    return collector.topDocs().scoreDocs;
  }

  static void search(Path index, Path input, double seconds) throws Exception {
    IndexSearcher searcher = new IndexSearcher(DirectoryReader.open(new MMapDirectory(index)));
    searcher.setQueryCache(null);
    QueryParser parser = new QueryParser(FIELD, analyzer());
    List<Query> queries = new ArrayList<>();
    for (String line : Files.readAllLines(input)) queries.add(parser.parse(line));
    int count = queries.size();
    long[] matches = new long[count];
    Job rank = i -> top(searcher, queries.get(i));
    Job read =
        i -> {
          for (ScoreDoc hit : top(searcher, queries.get(i))) searcher.doc(hit.doc).get(FIELD);
        };
    bestTimes(count, JIT_SECONDS, read);
    long[] counted = bestTimes(count, 2 * seconds, i -> matches[i] = searcher.count(queries.get(i)));
    long[] withText = bestTimes(count, seconds, read);
    long[] alone = bestTimes(count, seconds, rank);
    for (int i = 0; i < count; i++) {
      System.out.println(matches[i] + " " + alone[i] + " " + withText[i] + " " + counted[i]);
    }
  }

  public static void main(String[] args) throws Exception {
    if (args[0].equals("build")) {
      build(Path.of(args[1]), Path.of(args[2]), Integer.parseInt(args[3]));
    } else {
      search(Path.of(args[1]), Path.of(args[2]), Double.parseDouble(args[3]));
    }
  }
}
