import java.io.*;
import java.net.*;
import java.util.concurrent.*;

/** Answers each line under one monitor. `hold` keeps the monitor, and `gc` collects. */
public class Contended {
    static class Stock {}

    static final Stock STOCK = new Stock();

    public static void main(String[] arguments) throws Exception {
        ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        ExecutorService idle = Executors.newFixedThreadPool(12);
        for (int i = 0; i < 12; i++) idle.submit(() -> {});
        System.out.println(listener.getLocalPort());
        for (int number = 0; ; number++) {
            Socket client = listener.accept();
            new Thread(() -> serve(client), "worker-" + number).start();
        }
    }

    static void serve(Socket client) {
        try {
            BufferedReader lines = new BufferedReader(new InputStreamReader(client.getInputStream()));
            for (String line; (line = lines.readLine()) != null; ) {
                reserve(line);
                client.getOutputStream().write("ok\n".getBytes());
            }
        } catch (IOException | InterruptedException gone) {
            return;
        }
    }

    static void reserve(String line) throws InterruptedException {
        synchronized (STOCK) {
            if (line.equals("hold")) recount();
            if (line.equals("gc")) System.gc();
        }
    }

    static void recount() throws InterruptedException {
        Thread.sleep(600_000);
    }
}
