// Runs in compiled Java, two calls deep.
public class Busy {
  static volatile long sink;

  static long inner(int n) {
    long total = 0;
    for (int i = 0; i < n; i++) total = (total * 31 + i) % 1000003;
    return total;
  }

  static long outer() {
    long total = 0;
    for (int i = 0; i < 5; i++) total += inner(100 + i);
    return total;
  }

  public static void main(String[] arguments) {
    for (long round = 0; ; round++) {
      sink = outer();
      if (round == 50000) System.out.println("ready");
    }
  }
}
