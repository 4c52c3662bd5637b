import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Random;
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
  static final long LEAST_CHARGE = 100_000;
  static final double JIT_SECONDS = 2.5;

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

  /** As in search.cc. */
  static long[] bestTimes(int queries, double seconds, Job job) throws IOException {
    long[] best = new long[queries];
    Arrays.fill(best, Long.MAX_VALUE);
    long[] left = new long[queries];
    Arrays.fill(left, (long) (seconds * 1e9));
    while (Arrays.stream(left).anyMatch(time -> time > 0)) {
      for (int i = 0; i < queries; i++) {
        if (left[i] <= 0) continue;
        long start = System.nanoTime();
        job.run(i);
        long time = System.nanoTime() - start;
        left[i] -= Math.max(time / (best[i] == Long.MAX_VALUE ? 4 : 1), LEAST_CHARGE);
        best[i] = Math.min(best[i], time);
      }
    }
    return best;
  }

  /** Runs queries of all kinds for a while, and then mostly the quick ones, to have all compiled. */
  static void warmUp(int queries, Job job) throws IOException {
    long[] spent = new long[queries];
    List<Integer> unseen = new ArrayList<>(IntStream.range(0, queries).boxed().toList());
    Collections.shuffle(unseen, new Random(1));
    PriorityQueue<Integer> seen = new PriorityQueue<>(Comparator.comparingLong(i -> spent[i]));
    for (long total = 0; total < 2 * JIT_SECONDS * 1e9; ) {
      boolean fresh = !unseen.isEmpty() && total < JIT_SECONDS * 1e9;
      int next = fresh ? unseen.remove(unseen.size() - 1) : seen.remove();
      long start = System.nanoTime();
      job.run(next);
      long time = System.nanoTime() - start;
      spent[next] += time;
      total += time;
      seen.add(next);
    }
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
    Job counting = i -> matches[i] = searcher.count(queries.get(i));
    warmUp(
        count,
        i -> {
          read.run(i);
          counting.run(i);
        });
    long[] counted = bestTimes(count, seconds, counting);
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
