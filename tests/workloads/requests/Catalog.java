import com.sun.net.httpserver.*;
import java.io.*;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.security.KeyStore;
import java.util.concurrent.Executors;
import javax.net.ssl.*;

/** java Catalog.java PORT TLS_PORT: a pool of threads. /search is slow. */
public class Catalog {
    static volatile long sum;

    static void rankResults() {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + 400_000_000;
        while (threads.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 1_000_000; i++) sum += i;
    }

    static void serve(HttpExchange exchange) throws IOException {
        if (exchange.getRequestURI().getPath().equals("/search")) rankResults();
        exchange.sendResponseHeaders(200, 2);
        exchange.getResponseBody().write("ok".getBytes());
        exchange.close();
    }

    static void start(HttpServer server, String port) throws IOException {
        server.bind(new InetSocketAddress("127.0.0.1", Integer.parseInt(port)), 0);
        server.setExecutor(Executors.newFixedThreadPool(3));
        server.createContext("/", Catalog::serve);
        server.start();
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var keys = KeyManagerFactory.getInstance("PKIX");
        char[] password = "test".toCharArray();
        keys.init(KeyStore.getInstance(new File("keys.p12"), password), password);
        var context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), null, null);
        var secure = HttpsServer.create();
        secure.setHttpsConfigurator(new HttpsConfigurator(context));
        start(HttpServer.create(), arguments[0]);
        start(secure, arguments[1]);
    }
}
